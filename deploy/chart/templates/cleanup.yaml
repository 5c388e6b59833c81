{{- /*
A hook that runs `reseat cleanup`. It takes a dict of root, name, hook, and optionally the Deployment to stop.
It brings its own ServiceAccount, because the release's is deleted with the release.
*/}}
{{- define "reseat.cleanupHook" }}
{{- $name := .name }}
{{- $stops := .deployment }}
{{- $hook := dict "helm.sh/hook" .hook "helm.sh/hook-delete-policy" "before-hook-creation,hook-succeeded" }}
{{- $early := merge (dict "helm.sh/hook-weight" "-1") $hook }}
{{- with .root }}
{{- if .Values.rbac.create }}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  annotations:
    {{- toYaml $early | nindent 4 }}
automountServiceAccountToken: false
{{- $own := dict "root" . "name" $name "account" $name "annotations" $early }}
{{- include "reseat.grant" (merge (dict "rules" (include "reseat.cleanupClusterRules" .)) $own) }}
{{- include "reseat.grant" (merge (dict "namespace" .Release.Namespace "rules" (include "reseat.cleanupRules" (dict "root" . "deployment" $stops))) $own) }}
{{- end }}
---
apiVersion: batch/v1
kind: Job
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "reseat.labels" . | nindent 4 }}
  annotations:
    {{- toYaml $hook | nindent 4 }}
spec:
  backoffLimit: 1
  activeDeadlineSeconds: 240
  template:
    {{- with .Values.podLabels }}
    metadata:
      labels:
        {{- toYaml . | nindent 8 }}
    {{- end }}
    spec:
      serviceAccountName: {{ ternary $name (include "reseat.serviceAccount" .) .Values.rbac.create }}
      restartPolicy: Never
      {{- include "reseat.podSettings" . | nindent 6 }}
      containers:
        - name: cleanup
          args: [cleanup, --state-namespace=$(POD_NAMESPACE), --timeout=3m{{ with $stops }}, --stop-deployment={{ . }}{{ end }}]
          {{- include "reseat.containerSettings" . | nindent 10 }}
{{- end }}
{{- end }}

{{- if .Values.cleanupOnUninstall }}
{{- if and .Values.serviceAccount.create (not .Values.rbac.create) }}
{{- fail "with rbac.create=false the clean-up needs a ServiceAccount that outlives the release: set serviceAccount.create=false, or cleanupOnUninstall=false" }}
{{- end }}
{{- $name := include "reseat.fullname" . }}
{{- /* Helm deletes the Deployment and its rights together, so a leader must stop earlier to release its Lease. */}}
{{- if and .Values.rbac.create (include "reseat.elects" .) }}
{{- include "reseat.cleanupHook" (dict "root" . "name" (printf "%s-stop" $name) "hook" "pre-delete" "deployment" $name) }}
{{- end }}
{{- /* This one runs when nothing can write behind it, for every kind, and under tools that know no pre-delete hook. */}}
{{- include "reseat.cleanupHook" (dict "root" . "name" (printf "%s-cleanup" $name) "hook" "post-delete" "deployment" "") }}
{{- end }}
