apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "restante.metadata" . | nindent 2 }}
data:
  restante.toml: {{ include "restante.config" . | toJson }}
