# Parca, for agents on a list of hosts.
object_storage:
  bucket:
    type: FILESYSTEM
    config:
      directory: /var/lib/parca

scrape_configs:
  - job_name: aeprof
    scrape_interval: 15s
    scheme: https
    authorization:
      credentials_file: /etc/parca/aeprof/token
    tls_config:
      ca_file: /etc/parca/aeprof/tls.crt
      server_name: aeprof
    static_configs:
      - targets: ["host-1.example:9477", "host-2.example:9477"]
    # The CPU profile is on by default. So are these, which only Go programs have.
    profiling_config:
      pprof_config:
        memory: {enabled: false}
        block: {enabled: false}
        goroutine: {enabled: false}
        mutex: {enabled: false}
