{{- /* Mistakes that span several values, which the schema can't put into words. */}}
{{- if and .Values.policy .Values.existingPolicy.configMap }}
{{- fail "set policy or existingPolicy.configMap, not both" }}
{{- end }}
{{- if and (eq .Values.kind "Deployment") (gt (include "reseat.replicas" . | int) 1) (not .Values.leaderElection.enabled) }}
{{- fail "several replicas would each evict: set leaderElection.enabled=true or replicas=1" }}
{{- end }}
{{- if and (ne .Values.kind "Deployment") (or .Values.monitoring.serviceMonitor.enabled .Values.monitoring.prometheusRule.enabled) }}
{{- fail "monitoring.serviceMonitor and monitoring.prometheusRule need kind=Deployment: a Job is gone between scrapes" }}
{{- end }}
{{- if not (or .Values.serviceAccount.create .Values.serviceAccount.name) }}
{{- fail "serviceAccount.create=false needs serviceAccount.name" }}
{{- end }}
{{- if has .Values.existingPolicy.configMap (list "reseat-state" "reseat-pins") }}
{{- fail (printf "%s is a ConfigMap that reseat writes: keep the policy in another" .Values.existingPolicy.configMap) }}
{{- end }}
