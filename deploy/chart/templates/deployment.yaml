{{- if eq .Values.kind "Deployment" }}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "reseat.metadata" . | nindent 2 }}
spec:
  replicas: {{ include "reseat.replicas" . }}
  {{- if not (or .Values.leaderElection.enabled .Values.dryRun) }}
  # With no election, the old pod must be gone before the new one evicts.
  strategy:
    type: Recreate
  {{- else if gt (include "reseat.replicas" . | int) 1 }}
  # A replica that waits for a second node must not keep an old one running.
  strategy:
    rollingUpdate: {maxUnavailable: 1}
  {{- end }}
  selector:
    matchLabels:
      {{- include "reseat.selector" . | nindent 6 }}
  template:
    {{- include "reseat.pod" . | nindent 4 }}
---
apiVersion: v1
kind: Service
metadata:
  {{- include "reseat.metadata" . | nindent 2 }}
spec:
  clusterIP: None
  # A pod that can't sync is the one whose metrics matter.
  publishNotReadyAddresses: true
  selector:
    {{- include "reseat.selector" . | nindent 4 }}
  ports:
    - {name: metrics, port: 10258, targetPort: metrics, appProtocol: https}
{{- if and .Values.podDisruptionBudget.enabled (gt (include "reseat.replicas" . | int) 1) }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  {{- include "reseat.metadata" . | nindent 2 }}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      {{- include "reseat.selector" . | nindent 6 }}
{{- end }}
{{- end }}
