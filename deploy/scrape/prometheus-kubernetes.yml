# Prometheus, for the DaemonSet. Its service account must be able to list and watch those pods.
scrape_configs:
  - job_name: aeprof
    scrape_interval: 15s
    scheme: https
    authorization:
      credentials_file: /etc/prometheus/aeprof/token
    tls_config:
      ca_file: /etc/prometheus/aeprof/tls.crt
      server_name: aeprof
    kubernetes_sd_configs:
      - role: pod
        namespaces:
          names: [aeprof]
    relabel_configs:
      - source_labels: [__meta_kubernetes_pod_container_port_name]
        regex: aeprof
        action: keep
      - source_labels: [__meta_kubernetes_pod_node_name]
        target_label: instance
