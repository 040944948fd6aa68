apiVersion: 1
providers:
  - name: udfmetrics
    type: file
    options: {path: /etc/grafana/dashboards}
