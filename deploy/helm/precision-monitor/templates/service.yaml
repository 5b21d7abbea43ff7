apiVersion: v1
kind: Service
metadata:
  name: {{ include "monitor.name" . }}
  labels: {{- include "monitor.selector" . | nindent 4 }}
spec:
  clusterIP: None
  # While the monitor catches up, its page and its health metrics say how far it has come.
  publishNotReadyAddresses: true
  selector: {{- include "monitor.selector" . | nindent 4 }}
  ports:
    - name: http
      port: 9733
      targetPort: http
