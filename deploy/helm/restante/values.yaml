image:
  # Required: where your cluster finds the image.
  repository: ""
  # Default: the chart's version.
  tag: ""
  pullSecrets: []

replicas: 2

# A Secret whose keys become environment variables. It must have RESTANTE_LEDGER, a postgres:// URL.
# The default configuration also needs RESTANTE_ADMIN_TOKEN.
secret: restante

# The whole restante.toml, as in `--set-file config=restante.toml`. Default: one admin token, and the Service's names as hosts.
config: ""

tls:
  # A Secret of type kubernetes.io/tls. With it, the port speaks only HTTPS; a renewed certificate needs no restart.
  secret: ""

service:
  type: ClusterIP
  port: 7878

resources:
  requests: {cpu: 250m, memory: 256Mi}
  # A replay's fix may take 1 GiB of it.
  limits: {memory: 2Gi}

# A PersistentVolumeClaim for the checkpoints of pipelines that read files. It needs `replicas: 1`.
checkpointsClaim: ""

# For example, for a client.properties or a trust store.
volumes: []
volumeMounts: []

# For example, one that has an IAM role for Amazon MSK or S3.
serviceAccountName: ""
podAnnotations: {}
podLabels: {}
nodeSelector: {}
tolerations: []
affinity: {}
