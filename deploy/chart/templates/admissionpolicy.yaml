{{- /* RBAC can only grant a patch of the whole pod. This policy narrows that to the fields that reseat writes. */}}
{{- $patches := or (include "reseat.pin" .) .Values.surge .Values.rbac.annotatePods }}
{{- if and $patches .Values.rbac.create (not .Values.dryRun) (ne (toString .Values.rbac.admissionPolicy) "false") }}
{{- $name := include "reseat.fullname" . }}
{{- $labels := list }}
{{- $annotations := list }}
{{- if .Values.surge }}
  {{- $labels = list "pod-template-hash" "reseat.dev/released" }}
  {{- $annotations = list "reseat.dev/released" "controller.kubernetes.io/pod-deletion-cost" }}
{{- end }}
{{- if .Values.rbac.annotatePods }}
  {{- $annotations = append $annotations "scheduling.koordinator.sh/soft-eviction" }}
{{- end }}
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: {{ $name }}
  labels:
    {{- include "reseat.labels" . | nindent 4 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - {operations: [CREATE, UPDATE{{ if not .Values.rbac.deletePods }}, DELETE{{ end }}], apiGroups: [""], apiVersions: [v1], resources: [pods]}
      - {operations: [UPDATE], apiGroups: [""], apiVersions: [v1], resources: [pods/status]}
  matchConditions:
    - name: by-reseat
      expression: request.userInfo.username == 'system:serviceaccount:{{ .Release.Namespace }}:{{ include "reseat.serviceAccount" . }}'
  variables:
    - name: gates
      expression: "object == null ? [] : object.spec.?schedulingGates.orValue([]).map(g, g.name)"
    - name: oldGates
      expression: "oldObject == null ? [] : oldObject.spec.?schedulingGates.orValue([]).map(g, g.name)"
  validations:
    - message: reseat may create and delete only its placeholders
      expression: >-
        request.operation == 'UPDATE' || 'reseat.dev/placeholder' in variables.gates + variables.oldGates ||
        (object == null ? oldObject : object).spec.?nodeName.orValue('') == 'reseat.invalid'
    - message: of a pod's spec, reseat may only lift its own scheduling gate
      expression: >-
        request.operation != 'UPDATE' ||
        variables.oldGates.all(g, g == 'reseat.dev/pin' || g in variables.gates) &&
        object.spec.containers == oldObject.spec.containers &&
        object.spec.?initContainers == oldObject.spec.?initContainers &&
        object.spec.?tolerations == oldObject.spec.?tolerations &&
        object.spec.?nodeSelector == oldObject.spec.?nodeSelector &&
        object.spec.?affinity == oldObject.spec.?affinity &&
        object.spec.?activeDeadlineSeconds == oldObject.spec.?activeDeadlineSeconds &&
        object.spec.?terminationGracePeriodSeconds == oldObject.spec.?terminationGracePeriodSeconds
    - message: reseat may not change these labels, annotations, finalizers or owners
      expression: >-
        request.operation != 'UPDATE' ||
        [object, oldObject].all(pod,
        pod.metadata.?labels.orValue({}).all(k, k in {{ toJson $labels }} || object.metadata.?labels[?k] == oldObject.metadata.?labels[?k]) &&
        pod.metadata.?annotations.orValue({}).all(k, k in {{ toJson $annotations }} || object.metadata.?annotations[?k] == oldObject.metadata.?annotations[?k])) &&
        object.metadata.?finalizers == oldObject.metadata.?finalizers &&
        (object.metadata.?ownerReferences == oldObject.metadata.?ownerReferences
        {{- if .Values.surge }} ||
        [object, oldObject].exists(pod, 'reseat.dev/released' in pod.metadata.?annotations.orValue({}))
        {{- end }})
    - message: of a pod's status, reseat may only nominate a node while the pod has its scheduling gate, or fits nowhere
      expression: >-
        request.?subResource.orValue('') != 'status' ||
        (variables.oldGates.exists(g, g in ['reseat.dev/pin', 'reseat.dev/placeholder']) ||
        oldObject.status.?conditions.orValue([]).exists(c, c.type == 'PodScheduled' && c.?reason.orValue('') == 'Unschedulable')) &&
        object.status.?phase == oldObject.status.?phase &&
        object.status.?conditions == oldObject.status.?conditions &&
        object.status.?podIPs == oldObject.status.?podIPs
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: {{ $name }}
  labels:
    {{- include "reseat.labels" . | nindent 4 }}
spec:
  policyName: {{ $name }}
  validationActions: [Deny]
{{- end }}
