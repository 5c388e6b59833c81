{{- with .Values.policy }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "reseat.fullname" $ }}-policy
  namespace: {{ $.Release.Namespace | quote }}
  labels:
    {{- include "reseat.labels" $ | nindent 4 }}
data:
  {{- dict "policy.yaml" (include "reseat.document" .) | toYaml | nindent 2 }}
{{- end }}
{{- with .Values.schedulerConfig }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "reseat.fullname" $ }}-scheduler
  namespace: {{ $.Release.Namespace | quote }}
  labels:
    {{- include "reseat.labels" $ | nindent 4 }}
data:
  {{- dict "config.yaml" (include "reseat.document" .) | toYaml | nindent 2 }}
{{- end }}
