{{- define "restante.selector" -}}
app.kubernetes.io/name: restante
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "restante.metadata" -}}
name: {{ .Release.Name | quote }}
namespace: {{ .Release.Namespace | quote }}
labels:
  {{- include "restante.selector" . | nindent 2 }}
  app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
  app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end }}

{{- define "restante.config" -}}
{{- if .Values.config }}
{{- .Values.config }}
{{- else }}
{{- $name := printf "%s.%s" .Release.Name .Release.Namespace -}}
[web]
hosts = {{ list .Release.Name $name (print $name ".svc") (print $name ".svc.cluster.local") | toJson }}

[[token]]
name = "admin"
role = "admin"
secret = "${RESTANTE_ADMIN_TOKEN}"
{{- end }}
{{- if .Values.tls.secret }}

[web.tls]
certificate = "/etc/restante-tls/tls.crt"
key = "/etc/restante-tls/tls.key"
{{- end }}
{{- end }}
