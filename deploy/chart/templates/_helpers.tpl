{{/* Short enough for a CronJob, and for the suffixes that the other names add. */}}
{{- define "reseat.fullname" -}}
{{- $derived := ternary .Release.Name (printf "%s-reseat" .Release.Name) (contains "reseat" .Release.Name) -}}
{{- default $derived .Values.fullnameOverride | trunc 52 | trimSuffix "-" -}}
{{- end }}

{{- define "reseat.serviceAccount" -}}
{{- default (include "reseat.fullname" .) .Values.serviceAccount.name -}}
{{- end }}

{{- define "reseat.selector" -}}
app.kubernetes.io/name: reseat
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "reseat.labels" -}}
{{ include "reseat.selector" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | replace "+" "_" | trunc 63 | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end }}

{{- define "reseat.metadata" -}}
name: {{ include "reseat.fullname" . }}
namespace: {{ .Release.Namespace | quote }}
labels:
  {{- include "reseat.labels" . | nindent 2 }}
{{- end }}

{{- define "reseat.image" -}}
{{- with .Values.image -}}
{{ .repository }}{{ if .digest }}@{{ .digest }}{{ else }}:{{ default $.Chart.AppVersion .tag }}{{ end }}
{{- end -}}
{{- end }}

{{/* Non-empty if the pods hold an election. */}}
{{- define "reseat.elects" -}}
{{- if and (eq .Values.kind "Deployment") .Values.leaderElection.enabled (not .Values.dryRun) }}true{{ end -}}
{{- end }}

{{/* Non-empty if landings are pinned, as they are by default with any preset but the default. */}}
{{- define "reseat.pin" -}}
{{- if ternary .Values.pin (ne (.Values.preset | default "default") "default") (kindIs "bool" .Values.pin) }}true{{ end -}}
{{- end }}

{{/* Non-empty if the pods serve the webhook. */}}
{{- define "reseat.pins" -}}
{{- if and (include "reseat.pin" .) (not .Values.dryRun) }}true{{ end -}}
{{- end }}

{{/* The two differ, so that neither Helm nor cert-manager takes over the other's Secret. */}}
{{- define "reseat.pinSecret" -}}
{{ include "reseat.fullname" . }}-pin{{ if (.Values.pinCertificate).certManager }}-issued{{ end }}
{{- end }}

{{- define "reseat.replicas" -}}
{{- ternary (min 1 .Values.replicas) (int64 .Values.replicas) .Values.dryRun -}}
{{- end }}

{{/* A value that may be given as YAML or as one string. */}}
{{- define "reseat.document" -}}
{{- if kindIs "string" . }}{{ . }}{{ else }}{{ toYaml . }}{{ end -}}
{{- end }}

{{/* The rights that surge, steer and pin need, to act and to undo. */}}
{{- define "reseat.temporaryWrites" -}}
{{- if or .Values.surge (include "reseat.pin" .) }}
- apiGroups: [""]
  resources: [pods]
  verbs: [patch]
{{- end }}
{{- if .Values.steer }}
- apiGroups: [""]
  resources: [nodes]
  verbs: [get, patch]
{{- end }}
{{- end }}
