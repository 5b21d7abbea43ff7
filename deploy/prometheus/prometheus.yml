global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files: [rules.yml]

alerting:
  alertmanagers:
    - static_configs:
        - targets: [alertmanager:9093]

scrape_configs:
  # The rules select this job's name.
  - job_name: precision-monitor
    static_configs:
      - targets: [monitor:9733]
