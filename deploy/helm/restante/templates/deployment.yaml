{{- if and .Values.checkpointsClaim (gt (int .Values.replicas) 1) }}
{{- fail "checkpointsClaim needs replicas: 1, since each instance would read the same files" }}
{{- end }}
{{- $scheme := ternary "HTTP" "HTTPS" (empty .Values.tls.secret) }}
{{- $repository := required "set image.repository to where your cluster finds the image" .Values.image.repository }}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "restante.metadata" . | nindent 2 }}
spec:
  replicas: {{ .Values.replicas }}
  # An old version must not run on a ledger that a new one has migrated.
  strategy:
    type: Recreate
  selector:
    matchLabels:
      {{- include "restante.selector" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- merge (include "restante.selector" . | fromYaml) .Values.podLabels | toYaml | nindent 8 }}
      annotations:
        {{- /* The configuration is read at the start, so a change of it must restart the pods. */}}
        {{- merge (dict "checksum/config" (include "restante.config" . | sha256sum)) .Values.podAnnotations | toYaml | nindent 8 }}
    spec:
      automountServiceAccountToken: false
      # Their variables would begin with RESTANTE_ too.
      enableServiceLinks: false
      {{- with .Values.serviceAccountName }}
      serviceAccountName: {{ quote . }}
      {{- end }}
      imagePullSecrets: {{ toJson .Values.image.pullSecrets }}
      nodeSelector: {{ toJson .Values.nodeSelector }}
      tolerations: {{ toJson .Values.tolerations }}
      affinity: {{ toJson .Values.affinity }}
      securityContext:
        runAsNonRoot: true
        fsGroup: 65532
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: restante
          image: {{ printf "%s:%s" $repository (default .Chart.AppVersion .Values.image.tag | toString) | quote }}
          args: [serve, --config, /etc/restante/restante.toml, --listen, "0.0.0.0:7878", --log-format, json]
          # Without a claim it is read-only, so that nothing is stored where it would be lost with the pod.
          workingDir: {{ if .Values.checkpointsClaim }}/var/lib/restante{{ else }}/{{ end }}
          envFrom:
            - secretRef:
                name: {{ quote .Values.secret }}
          env:
            - name: RESTANTE_LEDGER
              valueFrom:
                secretKeyRef: {name: {{ quote .Values.secret }}, key: RESTANTE_LEDGER}
          ports:
            - {name: web, containerPort: 7878}
          # The port opens once the ledger is migrated.
          startupProbe:
            httpGet: {path: /healthz, port: web, scheme: {{ $scheme }}}
            periodSeconds: 2
            timeoutSeconds: 2
            failureThreshold: 1800
          livenessProbe:
            httpGet: {path: /healthz, port: web, scheme: {{ $scheme }}}
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /readyz, port: web, scheme: {{ $scheme }}}
            timeoutSeconds: 5
          resources: {{ toJson .Values.resources }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          volumeMounts:
            - {name: config, mountPath: /etc/restante, readOnly: true}
            - {name: temporary, mountPath: /tmp}
            {{- if .Values.tls.secret }}
            - {name: tls, mountPath: /etc/restante-tls, readOnly: true}
            {{- end }}
            {{- if .Values.checkpointsClaim }}
            - {name: checkpoints, mountPath: /var/lib/restante}
            {{- end }}
            {{- range .Values.volumeMounts }}
            - {{ toJson . }}
            {{- end }}
      volumes:
        - {name: config, configMap: {name: {{ quote .Release.Name }}}}
        - {name: temporary, emptyDir: {}}
        {{- with .Values.tls.secret }}
        - {name: tls, secret: {secretName: {{ quote . }}}}
        {{- end }}
        {{- with .Values.checkpointsClaim }}
        - {name: checkpoints, persistentVolumeClaim: {claimName: {{ quote . }}}}
        {{- end }}
        {{- range .Values.volumes }}
        - {{ toJson . }}
        {{- end }}
