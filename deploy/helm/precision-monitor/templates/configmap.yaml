apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "monitor.name" . }}
  labels: {{- include "monitor.selector" . | nindent 4 }}
data:
  config.yml: | {{- include "monitor.config" . | nindent 4 }}
