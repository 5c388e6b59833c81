{{- if eq .Values.kind "Job" }}
apiVersion: batch/v1
kind: Job
metadata:
  # A Job's pod can't be edited, so each upgrade makes a new Job.
  name: {{ include "reseat.fullname" . }}-{{ .Release.Revision }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "reseat.labels" . | nindent 4 }}
spec:
  backoffLimit: 0
  template:
    {{- include "reseat.pod" . | nindent 4 }}
{{- end }}
