# isometer bench --suite examples/bench.yaml
warmup: 2
precision: 2%
timeBudget: 30s
limits:
  memory: 256M
  timeout: 20s
commands:
  - name: gzip -{level}
    command: gzip -{level} --stdout package-lock.json
    parameters:
      level: [1, 6, 9]
  - name: sha256sum
    command: [sha256sum, package-lock.json]
