apiVersion: v1
kind: Service
metadata:
  {{- include "restante.metadata" . | nindent 2 }}
spec:
  type: {{ .Values.service.type | quote }}
  selector:
    {{- include "restante.selector" . | nindent 4 }}
  ports:
    - name: {{ if .Values.tls.secret }}https{{ else }}http{{ end }}
      port: {{ .Values.service.port }}
      targetPort: web
