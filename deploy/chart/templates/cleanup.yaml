{{- /*
The clean-up runs after the controller is deleted, so that nothing writes behind it.
By then the release's ServiceAccount is gone too, so it brings its own.
*/}}
{{- if .Values.cleanupOnUninstall }}
{{- $name := printf "%s-cleanup" (include "reseat.fullname" .) }}
{{- $hook := dict "helm.sh/hook" "post-delete" "helm.sh/hook-delete-policy" "before-hook-creation,hook-succeeded" }}
{{- $early := merge (dict "helm.sh/hook-weight" "-1") $hook }}
{{- if .Values.rbac.create }}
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
{{- include "reseat.grant" (merge (dict "namespace" .Release.Namespace "rules" (include "reseat.cleanupRules" .)) $own) }}
{{- else if .Values.serviceAccount.create }}
{{- fail "with rbac.create=false the clean-up needs a ServiceAccount that outlives the release: set serviceAccount.create=false, or cleanupOnUninstall=false" }}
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
          args: [cleanup, --state-namespace=$(POD_NAMESPACE), --timeout=3m]
          {{- include "reseat.containerSettings" . | nindent 10 }}
{{- end }}
