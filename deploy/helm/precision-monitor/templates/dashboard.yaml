{{- if .Values.dashboard.enabled -}}
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "monitor.name" . }}-dashboard
  labels: {{ toJson .Values.dashboard.labels }}
data:
  precision-monitor.json: |
    {{- .Files.Get "files/dashboard.json"
        | replace "http://localhost:9733" (trimSuffix "/" .Values.links.page)
        | nindent 4 }}
{{- end }}
