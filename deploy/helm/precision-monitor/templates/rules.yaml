{{- if .Values.rules.enabled -}}
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: {{ include "monitor.name" . }}
  labels: {{ toJson .Values.rules.labels }}
spec:
  {{- .Files.Get "files/rules.yml"
      | replace `job="precision-monitor"` (printf "job=%q" (include "monitor.job" .))
      | replace "http://localhost:9733" (trimSuffix "/" .Values.links.page)
      | replace "docs/runbook.md" .Values.links.runbook
      | nindent 2 }}
{{- end }}
