# Scrapes an isometer agent on the same host. docs/exporters.md says what it exports.
scrape_configs:
  - job_name: isometer
    # Keep it within the agent's --peak-window, so that every peak is in some scrape.
    scrape_interval: 15s
    static_configs:
      # For other hosts, start each agent with --ip, and list it here by its address or by one of its --allowed-hosts.
      - targets: ["127.0.0.1:5051"]
    # With --authenticate-reads:
    # authorization:
    #   credentials_file: /etc/prometheus/isometer-token
    #
    # To keep only the host and its containers, and drop its other cgroups:
    # metric_relabel_configs:
    #   - source_labels: [id, name]
    #     regex: '/[^;]+;'
    #     action: drop
