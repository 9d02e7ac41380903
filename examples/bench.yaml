# isometer bench --suite examples/bench.yaml
warmup: 2
precision: 2%
timeBudget: 30s
limits:
  timeout: 20s
  # With root, or a cgroup of your own:
  # memory: 256M
commands:
  - name: gzip -{level}
    command: gzip -{level} --stdout package-lock.json
    parameters:
      level: [1, 6, 9]
  - name: sha256sum
    command: [sha256sum, package-lock.json]
