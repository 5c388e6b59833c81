{{/*
A role and its binding. It takes a dict of root, name, account, rules, and
optionally annotations and a namespace, without which it is cluster-wide.
*/}}
{{- define "reseat.grant" -}}
{{- $kind := ternary "ClusterRole" "Role" (empty .namespace) }}
{{- $metadata := pick . "name" "namespace" "annotations" | merge (dict "labels" (include "reseat.labels" .root | fromYaml)) }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}
metadata:
  {{- toYaml $metadata | nindent 2 }}
rules:
  {{- .rules | trim | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
metadata:
  {{- toYaml $metadata | nindent 2 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: {{ $kind }}
  name: {{ .name }}
subjects:
  - kind: ServiceAccount
    name: {{ .account }}
    namespace: {{ .root.Release.Namespace | quote }}
{{- end }}

{{/* docs/permissions.md gives the reason for each rule. */}}
{{- define "reseat.clusterRules" -}}
- apiGroups: [""]
  resources: [namespaces, nodes, persistentvolumeclaims, persistentvolumes, pods, replicationcontrollers, services]
  verbs: [list, watch]
- apiGroups: [apps]
  resources: [deployments, replicasets, statefulsets]
  verbs: [list, watch]
- apiGroups: [policy]
  resources: [poddisruptionbudgets]
  verbs: [list, watch]
- apiGroups: [scheduling.k8s.io]
  resources: [priorityclasses]
  verbs: [list, watch]
- apiGroups: [storage.k8s.io]
  resources: [csidrivers, csinodes, csistoragecapacities, storageclasses, volumeattachments]
  verbs: [list, watch]
{{- if .Values.rbac.readMetrics }}
- apiGroups: [metrics.k8s.io]
  resources: [nodes, pods]
  verbs: [list]
{{- end }}
{{- if not .Values.dryRun }}
- apiGroups: [""]
  resources: [pods/eviction]
  verbs: [create]
- apiGroups: [events.k8s.io]
  resources: [events]
  verbs: [create]
{{- if .Values.rbac.deletePods }}
- apiGroups: [""]
  resources: [pods]
  verbs: [delete]
{{- end }}
{{- if .Values.rbac.annotatePods }}
- apiGroups: [""]
  resources: [pods]
  verbs: [patch]
{{- end }}
{{- include "reseat.temporaryWrites" . }}
{{- if include "reseat.pin" . }}
- apiGroups: [""]
  resources: [pods/status]
  verbs: [patch]
{{- end }}
{{- end }}
{{- end }}

{{- define "reseat.nodeLeaseRules" -}}
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  verbs: [list, watch]
{{- end }}

{{/* RBAC can't limit create to a name. */}}
{{- define "reseat.stateRules" -}}
- apiGroups: [""]
  resources: [configmaps]
  resourceNames: [reseat-state]
  verbs: [get, list, watch{{ if not .Values.dryRun }}, update{{ end }}]
{{- if not .Values.dryRun }}
- apiGroups: [""]
  resources: [configmaps]
  verbs: [create]
{{- end }}
{{- if include "reseat.elects" . }}
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  resourceNames: [reseat]
  verbs: [get, watch, update]
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  verbs: [create]
{{- end }}
{{- if include "reseat.pins" . }}
- apiGroups: [""]
  resources: [configmaps]
  resourceNames: [reseat-pins]
  verbs: [get, list, watch, update]
- apiGroups: [""]
  resources: [pods]
  verbs: [create, delete]
{{- end }}
{{- end }}

{{- define "reseat.secretRules" -}}
- apiGroups: [""]
  resources: [secrets]
  resourceNames: [{{ .Values.rbac.prometheusSecret.name | quote }}]
  verbs: [get]
{{- end }}

{{- define "reseat.cleanupClusterRules" -}}
- apiGroups: [""]
  resources: [nodes, pods]
  verbs: [list]
{{- include "reseat.temporaryWrites" . }}
{{- end }}

{{/* It takes a dict of root and the Deployment to stop, if any. */}}
{{- define "reseat.cleanupRules" -}}
- apiGroups: [""]
  resources: [configmaps]
  resourceNames: [reseat-state, reseat-pins]
  verbs: [delete]
{{- if include "reseat.pin" .root }}
- apiGroups: [""]
  resources: [pods]
  verbs: [delete]
{{- end }}
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  resourceNames: [reseat]
  verbs: [get, delete]
{{- with .deployment }}
- apiGroups: [apps]
  resources: [deployments/scale]
  resourceNames: [{{ quote . }}]
  verbs: [patch]
{{- end }}
{{- end }}
