# Prometheus, for agents on a list of hosts.
scrape_configs:
  - job_name: aeprof
    scrape_interval: 15s
    scheme: https
    authorization:
      credentials_file: /etc/prometheus/aeprof/token
    tls_config:
      ca_file: /etc/prometheus/aeprof/tls.crt
      server_name: aeprof
    static_configs:
      - targets: ["host-1.example:9477", "host-2.example:9477"]
