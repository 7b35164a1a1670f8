# docs/helm.md, in Kratchet's repository, has examples.

image:
  # With no registry in it, this is a placeholder: build the Dockerfile, push it, and name it here.
  repository: kratchet
  # By default, the chart's appVersion.
  tag: ""
  # sha256:... It takes the place of the tag.
  digest: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []

replicaCount: 2
# Recreate stops every old replica before a new one migrates the database. Use it for a release
# with an incompatible migration.
strategy: RollingUpdate

# The Secret that you create, in the release's namespace. The chart creates none, so no secret
# passes through Helm, and uninstalling cannot lose the encryption key.
existingSecret: kratchet
# Where each secret is. With no name, it is in existingSecret.
secrets:
  databaseUrl: {name: "", key: DATABASE_URL}
  adminToken: {name: "", key: KRATCHET_ADMIN_TOKEN}
  encryptionKey: {name: "", key: KRATCHET_ENCRYPTION_KEY}

# TLS to Postgres. A parameter in the database's URL overrides these.
database:
  # By default verify-full if there is a ca, and otherwise prefer.
  sslMode: ""
  # The CA that signed the server's certificate, from a ConfigMap or a Secret.
  ca: {configMap: "", secret: "", key: ca.crt}
  # A Secret with tls.crt and tls.key, if the server asks for a client certificate.
  clientCertificateSecret: ""

# Each one sets the variable of the same name in docs/settings.md: pollInterval is
# KRATCHET_POLL_INTERVAL. One that is left out keeps Kratchet's own default. A duration is a whole
# number and one unit: ms, s, m, h or d.
settings: {}
#  publicUrl: https://kratchet.example.com    # by default, from ingress.host
#  allowedOrigins: [https://hooks.slack.com]
#  corsOrigins: [https://portal.example.com]
#  ambientOrigins: [https://eks.internal.example.com]
#  allowLostKeys: false
#  workers: 32
#  maxRequests: 512
#  pollInterval: 30s
#  refreshInterval: 15m
#  lease: 4s
#  settle: 3m
#  requestTimeout: 60s
#  eventRetention: 400d
#  logFormat: json

# The text of the single sign-on file, and of the add-ons file. Give each as a block (`|`) or with
# --set-file. They are text because Helm would read the version 1.30 as the number 1.3.
oidcFile: ""
addonsFile: ""

workloadIdentity:
  # Lets every admin of Kratchet use the pod's cloud identity. EKS Pod Identity, and IAM roles
  # granted straight to the ServiceAccount on GKE, need only this.
  enabled: false
  eks: {roleArn: ""}
  aks: {clientId: "", tenantId: ""}
  gke: {serviceAccount: ""}

serviceAccount:
  create: true
  # By default, the name of the Deployment.
  name: ""
  annotations: {}

# For HTTPS calls to vendors, clusters' API servers, webhooks and issuers.
proxy:
  url: ""
  # In place of url, if that would contain a password.
  urlSecret: {name: "", key: HTTPS_PROXY}
  noProxy: [.svc, .cluster.local]

# PEM certificates to trust as well as the image's public CAs, from a ConfigMap or a Secret.
caBundle: {configMap: "", secret: "", key: ca.crt}

service:
  type: ClusterIP
  port: 80
  annotations: {}
# Listen on [::], for a cluster whose pods have IPv6 addresses.
ipv6: false

ingress:
  enabled: false
  host: ""
  className: ""
  annotations: {}
  # The Secret with the host's certificate. Leave it empty if the controller has its own.
  tlsSecret: kratchet-tls
  # /metrics needs no token, so by default the Ingress routes every path but that one.
  exposeMetrics: false

monitoring:
  # These two need the Prometheus Operator. Its selectors decide which labels they need.
  serviceMonitor: {enabled: false, interval: 30s, labels: {}}
  rules: {enabled: false, labels: {}}
  # A ConfigMap for Grafana's dashboard sidecar.
  dashboard:
    enabled: false
    labels: {grafana_dashboard: "1"}
    annotations: {}

# There is no CPU limit, because a throttled replica can miss the deadline for reading a cluster.
resources:
  requests: {cpu: 100m, memory: 256Mi}
  limits: {memory: 1Gi}

podDisruptionBudget: {enabled: true, maxUnavailable: 1}
# How long a new pod may take to migrate the database before it is restarted.
startupTimeoutSeconds: 600
# How long a pod keeps serving after it is told to stop, while load balancers drop it.
shutdownDelaySeconds: 5
# At least shutdownDelaySeconds, plus the 30 s that Kratchet may take to stop.
terminationGracePeriodSeconds: 45

podSecurityContext:
  runAsNonRoot: true
  runAsUser: 10001
  runAsGroup: 10001
  fsGroup: 10001
  seccompProfile: {type: RuntimeDefault}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}

# By default, replicas prefer different nodes and different zones. A list here replaces that.
topologySpreadConstraints: []
nodeSelector: {}
tolerations: []
affinity: {}
priorityClassName: ""
podLabels: {}
podAnnotations: {}

# For RUST_LOG, OTEL_* and the like, in the form of a container's env.
extraEnv: []
extraVolumes: []
extraVolumeMounts: []

# The name of the Deployment and the rest. By default, the release's name, with -kratchet added
# unless it contains that word.
fullnameOverride: ""
