{{- if .Values.serviceMonitor.enabled -}}
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: {{ include "monitor.name" . }}
  labels: {{ toJson .Values.serviceMonitor.labels }}
spec:
  selector:
    matchLabels: {{- include "monitor.selector" . | nindent 6 }}
  endpoints:
    - port: http
      scheme: {{ include "monitor.scheme" . }}
      interval: {{ .Values.serviceMonitor.interval }}
      # A model's `labels` may name `service`, which the Operator sets too.
      honorLabels: true
      relabelings:
        - {action: replace, targetLabel: job, replacement: {{ include "monitor.job" . | quote }}}
        # A StatefulSet's pod name outlasts its address, so a restart begins no new series.
        - {action: replace, targetLabel: instance, sourceLabels: [__meta_kubernetes_pod_name]}
      {{- with .Values.serviceMonitor.tlsConfig }}
      tlsConfig: {{ toJson . }}
      {{- end }}
      {{- with .Values.tokenSecret }}
      authorization:
        credentials: {name: {{ quote . }}, key: token}
      {{- end }}
{{- end }}
