global:
  evaluation_interval: 5s

rule_files:
  - alerts.yml

scrape_configs:
  - job_name: udfmetrics
    scrape_interval: 5s
    static_configs:
      - targets: ["udfmetrics:9249"]
