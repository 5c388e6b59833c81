# Deployment reacts to events. CronJob and Job run `reseat --once`.
kind: Deployment

image:
  # The name that `make image` gives its tarball. Set your registry's if you pushed it.
  repository: localhost/reseat
  # Empty means the chart's appVersion.
  tag: ""
  # A digest wins over the tag.
  digest: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []

# A built-in policy: default, homelab or cost.
preset: default
# A DeschedulerPolicy, as YAML or as one string. It goes on top of the preset,
# but one with profiles or a limit replaces the default preset.
policy: {}
# Or a ConfigMap of your own, in the release's namespace.
existingPolicy:
  configMap: ""
  key: policy.yaml
# Your kube-scheduler's KubeSchedulerConfiguration, if it is not the default.
schedulerConfig: {}

# opt-in moves pods only in namespaces annotated reseat.dev/enabled=true.
# opt-out takes every namespace that is not annotated false.
namespaceMode: opt-in
# Report moves and make none. It runs one replica, with no right to write.
dryRun: false
# Start the replacement before evicting, where a pod asks for it. Grants patch on pods.
surge: false
# Taint a node PreferNoSchedule while its pods leave. Grants patch on nodes.
steer: false
# Choose a replacement's node, and reserve its room. Adds an admission webhook that fails open, and grants patch on pods.
# Unless you set it, it is on for the presets homelab and cost.
pin: null
pinCertificate:
  # Have cert-manager issue the webhook's certificate. Otherwise Helm makes one.
  certManager: false
throttle:
  qps: 1
  burst: 5
settleTime: 3s

logging:
  format: text
  verbosity: 0
tracing:
  # An OTLP collector, as host:port or a URL. The OTEL_* variables work too, in env.
  endpoint: ""
# More flags, such as ["--descheduling-interval=1h"].
extraArgs: []
env: []
extraVolumes: []
extraVolumeMounts: []

# For kind: Deployment.
replicas: 2
# DoNotSchedule keeps the last replica Pending until a second node can take it, unless the cluster has
# only one node. ScheduleAnyway lets all share a node, where they then stay.
replicaSpread: DoNotSchedule
leaderElection:
  enabled: true
  leaseDuration: 15s
  renewDeadline: 10s
  retryPeriod: 2s
podDisruptionBudget:
  enabled: true

# For kind: CronJob.
schedule: "*/10 * * * *"
timeZone: ""
suspend: false
# For CronJob and Job: how long one run may take.
timeout: 10m

rbac:
  create: true
  # Where reseat may patch pods, a ValidatingAdmissionPolicy limits that to the fields that it writes.
  admissionPolicy: true
  # Rights that only some policies need.
  # For evictionPolicy: Delete, which bypasses disruption budgets.
  deletePods: false
  # For evictionPolicy: SoftEviction.
  annotatePods: false
  # For usage from metrics.k8s.io.
  readMetrics: false
  # For a Prometheus token in a Secret.
  prometheusSecret:
    # Empty means the release's namespace.
    namespace: ""
    name: ""
serviceAccount:
  create: true
  name: ""
  annotations: {}

monitoring:
  # These two need the Prometheus Operator, and kind: Deployment.
  serviceMonitor:
    enabled: false
    interval: 30s
    labels: {}
  prometheusRule:
    enabled: false
    labels: {}
  # A ConfigMap for Grafana's sidecar.
  dashboard:
    enabled: false
    labels:
      grafana_dashboard: "1"

# Run `reseat cleanup` at helm uninstall.
cleanupOnUninstall: true

resources:
  requests:
    cpu: 50m
    memory: 64Mi
  limits:
    memory: 512Mi
priorityClassName: ""
nodeSelector:
  kubernetes.io/os: linux
tolerations: []
affinity: {}
# These replace the constraint that replicaSpread sets.
topologySpreadConstraints: []
podLabels: {}
podAnnotations: {}
podSecurityContext:
  runAsNonRoot: true
  seccompProfile:
    type: RuntimeDefault
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities:
    drop: [ALL]

fullnameOverride: ""
