{{- $scheme := include "monitor.scheme" . | upper -}}
{{- $cluster := (include "monitor.config" . | fromYaml).cluster -}}
apiVersion: apps/v1
kind: {{ if $cluster }}Deployment{{ else }}StatefulSet{{ end }}
metadata:
  name: {{ include "monitor.name" . }}
  labels: {{- include "monitor.selector" . | nindent 4 }}
spec:
  replicas: {{ .Values.replicaCount }}
  {{- if $cluster }}
  # Members of different versions cannot work together, so all stop before any starts.
  strategy: {type: Recreate}
  {{- else }}
  serviceName: {{ include "monitor.name" . }}
  # Otherwise a pod that is not ready, as with a wrong broker address, blocks its own mending.
  podManagementPolicy: Parallel
  {{- end }}
  selector:
    matchLabels: {{- include "monitor.selector" . | nindent 6 }}
  template:
    metadata:
      labels: {{- include "monitor.selector" . | nindent 8 }}
      annotations:
        # Only the keys that take a restart. The daemon follows the mounted file for all others.
        checksum/config: {{ pick (include "monitor.config" . | fromYaml) "listen" "http" "state_dir" "log_format" "cluster" "shards" "kafka" | toYaml | sha256sum }}
    spec:
      serviceAccountName: {{ include "monitor.account" . | quote }}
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
  {{- if $cluster }}
        # A cluster keeps its state in Kafka. A member's disk is only where the join spills.
        - name: state
          emptyDir: {sizeLimit: {{ .Values.storage.size }}}
  {{- else }}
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
  {{- end }}
