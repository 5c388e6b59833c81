{{- if .Values.rbac.create }}
{{- $name := include "reseat.fullname" . }}
{{- $own := dict "root" . "account" (include "reseat.serviceAccount" .) }}
{{- include "reseat.grant" (merge (dict "name" $name "rules" (include "reseat.clusterRules" .)) $own) }}
{{- include "reseat.grant" (merge (dict "name" $name "namespace" .Release.Namespace "rules" (include "reseat.stateRules" .)) $own) }}
{{- include "reseat.grant" (merge (dict "name" (printf "%s-node-leases" $name) "namespace" "kube-node-lease" "rules" (include "reseat.nodeLeaseRules" .)) $own) }}
{{- if .Values.rbac.prometheusSecret.name }}
{{- $namespace := default .Release.Namespace .Values.rbac.prometheusSecret.namespace }}
{{- include "reseat.grant" (merge (dict "name" (printf "%s-prometheus" $name) "namespace" $namespace "rules" (include "reseat.secretRules" .)) $own) }}
{{- end }}
{{- end }}
