apiVersion: 1
providers:
  - name: precision-monitor
    folder: Precision monitor
    type: file
    options:
      path: /etc/grafana/dashboards
