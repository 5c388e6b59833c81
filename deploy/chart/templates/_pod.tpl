{{/* What the controller's pod and the clean-up's have in common. */}}
{{- define "reseat.podSettings" -}}
automountServiceAccountToken: true
enableServiceLinks: false
{{- range $field, $value := dict "securityContext" .Values.podSecurityContext | merge (pick .Values "imagePullSecrets" "priorityClassName" "nodeSelector" "tolerations" "affinity") }}
{{- if $value }}
{{ dict $field $value | toYaml }}
{{- end }}
{{- end }}
{{- end }}

{{- define "reseat.containerSettings" -}}
image: {{ include "reseat.image" . | quote }}
imagePullPolicy: {{ .Values.image.pullPolicy }}
terminationMessagePolicy: FallbackToLogsOnError
{{ pick .Values "resources" "securityContext" | toYaml }}
env:
  - name: POD_NAMESPACE
    valueFrom:
      fieldRef:
        fieldPath: metadata.namespace
  {{- with .Values.env }}
  {{- toYaml . | nindent 2 }}
  {{- end }}
{{- end }}

{{- define "reseat.args" -}}
- run
- --state-namespace=$(POD_NAMESPACE)
- --namespace-mode={{ .Values.namespaceMode }}
- --eviction-qps={{ .Values.throttle.qps }}
- --eviction-burst={{ int .Values.throttle.burst }}
- --settle-time={{ .Values.settleTime }}
- --logging-format={{ .Values.logging.format }}
- --v={{ int .Values.logging.verbosity }}
{{- if ne .Values.kind "Deployment" }}
- --once
- --timeout={{ .Values.timeout }}
{{- end }}
{{- if include "reseat.elects" . }}
- --leader-elect
- --leader-elect-lease-duration={{ .Values.leaderElection.leaseDuration }}
- --leader-elect-renew-deadline={{ .Values.leaderElection.renewDeadline }}
- --leader-elect-retry-period={{ .Values.leaderElection.retryPeriod }}
{{- end }}
{{- if or .Values.policy .Values.existingPolicy.configMap }}
- --policy-config-file=/etc/reseat/policy/policy.yaml
{{- end }}
{{- if ne (.Values.preset | default "default") "default" }}
- --preset={{ .Values.preset }}
{{- end }}
{{- if .Values.schedulerConfig }}
- --scheduler-config=/etc/reseat/scheduler/config.yaml
{{- end }}
{{- if .Values.dryRun }}
- --dry-run
{{- end }}
{{- if .Values.surge }}
- --surge
{{- end }}
{{- if .Values.steer }}
- --steer
{{- end }}
{{- if include "reseat.pin" . }}
- --pin
{{- end }}
{{- if include "reseat.pins" . }}
- --pin-cert-dir=/etc/reseat/pin
{{- end }}
{{- with .Values.tracing.endpoint }}
- {{ printf "--otel-collector-endpoint=%s" . | quote }}
{{- end }}
{{- range .Values.extraArgs }}
- {{ quote . }}
{{- end }}
{{- end }}

{{- define "reseat.pod" -}}
{{- $name := include "reseat.fullname" . }}
{{- $volumes := .Values.extraVolumes | default list }}
{{- $mounts := .Values.extraVolumeMounts | default list }}
{{- /* reseat does not move its own pods. */}}
{{- $annotations := merge (deepCopy (.Values.podAnnotations | default dict)) (dict "reseat.dev/enabled" "false") }}
{{- if or .Values.policy .Values.existingPolicy.configMap }}
  {{- $source := dict "name" (printf "%s-policy" $name) }}
  {{- with .Values.existingPolicy.configMap }}
    {{- $source = dict "name" . "items" (list (dict "key" $.Values.existingPolicy.key "path" "policy.yaml")) }}
  {{- end }}
  {{- $volumes = append $volumes (dict "name" "policy" "configMap" $source) }}
  {{- $mounts = append $mounts (dict "name" "policy" "mountPath" "/etc/reseat/policy" "readOnly" true) }}
{{- end }}
{{- if include "reseat.pins" . }}
  {{- $volumes = append $volumes (dict "name" "pin" "secret" (dict "secretName" (include "reseat.pinSecret" .))) }}
  {{- $mounts = append $mounts (dict "name" "pin" "mountPath" "/etc/reseat/pin" "readOnly" true) }}
{{- end }}
{{- with .Values.schedulerConfig }}
  {{- $volumes = append $volumes (dict "name" "scheduler" "configMap" (dict "name" (printf "%s-scheduler" $name))) }}
  {{- $mounts = append $mounts (dict "name" "scheduler" "mountPath" "/etc/reseat/scheduler" "readOnly" true) }}
  {{- /* Unlike the policy, it is read only at start. */}}
  {{- $_ := set $annotations "checksum/scheduler-config" (include "reseat.document" . | sha256sum) }}
{{- end -}}
metadata:
  labels:
    {{- merge (include "reseat.selector" . | fromYaml) (.Values.podLabels | default dict) | toYaml | nindent 4 }}
  annotations:
    {{- toYaml $annotations | nindent 4 }}
spec:
  serviceAccountName: {{ include "reseat.serviceAccount" . }}
  {{- include "reseat.podSettings" . | nindent 2 }}
  {{- if ne .Values.kind "Deployment" }}
  restartPolicy: Never
  {{- end }}
  {{- if .Values.topologySpreadConstraints }}
  {{- pick .Values "topologySpreadConstraints" | toYaml | nindent 2 }}
  {{- else if eq .Values.kind "Deployment" }}
  {{- /* Nothing would part the replicas later, so while other nodes are down the last one waits for them. */}}
  topologySpreadConstraints:
    - topologyKey: kubernetes.io/hostname
      maxSkew: {{ sub (include "reseat.replicas" .) 1 | max 1 }}
      whenUnsatisfiable: {{ .Values.replicaSpread | default "DoNotSchedule" }}
      matchLabelKeys: [pod-template-hash]
      labelSelector:
        matchLabels:
          {{- include "reseat.selector" . | nindent 10 }}
  {{- end }}
  containers:
    - name: reseat
      args:
        {{- include "reseat.args" . | nindent 8 }}
      {{- include "reseat.containerSettings" . | nindent 6 }}
      ports:
        - {name: metrics, containerPort: 10258}
        {{- if include "reseat.pins" . }}
        - {name: pin, containerPort: 10260}
        {{- end }}
      livenessProbe:
        httpGet: {scheme: HTTPS, port: metrics, path: /healthz}
        periodSeconds: 10
        timeoutSeconds: 5
        failureThreshold: 6
      {{- if eq .Values.kind "Deployment" }}
      readinessProbe:
        httpGet: {scheme: HTTPS, port: metrics, path: /readyz}
        periodSeconds: 5
        timeoutSeconds: 5
      {{- end }}
      {{- with $mounts }}
      volumeMounts:
        {{- toYaml . | nindent 8 }}
      {{- end }}
  {{- with $volumes }}
  volumes:
    {{- toYaml . | nindent 4 }}
  {{- end }}
{{- end }}
