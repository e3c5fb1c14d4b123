# For compose.yaml. The alert about the monitor itself goes by the job's name.
global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files: [alerts.yml]

scrape_configs:
  - job_name: warptape
    static_configs:
      - targets: ["monitor:9847"]
