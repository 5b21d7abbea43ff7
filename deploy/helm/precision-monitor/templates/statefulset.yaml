{{- $scheme := include "monitor.scheme" . | upper -}}
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: {{ include "monitor.name" . }}
  labels: {{- include "monitor.selector" . | nindent 4 }}
spec:
  serviceName: {{ include "monitor.name" . }}
  replicas: {{ .Values.replicaCount }}
  # A replica that is catching up is not ready, and must not keep the others from starting.
  podManagementPolicy: Parallel
  selector:
    matchLabels: {{- include "monitor.selector" . | nindent 6 }}
  template:
    metadata:
      labels: {{- include "monitor.selector" . | nindent 8 }}
      annotations:
        checksum/config: {{ include "monitor.config" . | sha256sum }}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      terminationGracePeriodSeconds: 60
      imagePullSecrets: {{ toJson .Values.image.pullSecrets }}
      nodeSelector: {{ toJson .Values.nodeSelector }}
      tolerations: {{ toJson .Values.tolerations }}
      affinity: {{ toJson .Values.affinity }}
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: monitor
          {{- $repository := required "Set image.repository to your build of deploy/Dockerfile" .Values.image.repository }}
          image: "{{ $repository }}:{{ .Values.image.tag | default .Chart.AppVersion }}"
          args: [run, -c, /etc/precision-monitor/config.yml]
          envFrom: {{ toJson .Values.envFrom }}
          {{- with .Values.tokenSecret }}
          env:
            - name: MONITOR_TOKEN
              valueFrom:
                secretKeyRef: {name: {{ quote . }}, key: token}
          {{- end }}
          ports:
            - {name: http, containerPort: 9733}
          startupProbe:
            httpGet: {path: /healthz, port: http, scheme: {{ $scheme }}}
            periodSeconds: 5
            timeoutSeconds: 5
            failureThreshold: 120
          livenessProbe:
            httpGet: {path: /healthz, port: http, scheme: {{ $scheme }}}
            timeoutSeconds: 10
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /readyz, port: http, scheme: {{ $scheme }}}
            timeoutSeconds: 10
          resources: {{ toJson .Values.resources }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: config, mountPath: /etc/precision-monitor, readOnly: true}
            - {name: state, mountPath: /var/lib/precision-monitor}
            - {name: tmp, mountPath: /tmp}
            {{- range .Values.extraVolumeMounts }}
            - {{ toJson . }}
            {{- end }}
      volumes:
        - name: config
          configMap: {name: {{ include "monitor.name" . }}}
        - name: tmp
          emptyDir: {}
        {{- range .Values.extraVolumes }}
        - {{ toJson . }}
        {{- end }}
  volumeClaimTemplates:
    - metadata:
        name: state
      spec:
        accessModes: [ReadWriteOnce]
        {{- with .Values.storage.className }}
        storageClassName: {{ quote . }}
        {{- end }}
        resources:
          requests:
            storage: {{ .Values.storage.size }}
