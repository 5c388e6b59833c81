apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: reseat
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - {operations: [CREATE, UPDATE, DELETE], apiGroups: [""], apiVersions: [v1], resources: [pods]}
      - {operations: [UPDATE], apiGroups: [""], apiVersions: [v1], resources: [pods/status]}
  matchConditions:
    - name: by-reseat
      expression: request.userInfo.username == 'system:serviceaccount:reseat:reseat'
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
        pod.metadata.?labels.orValue({}).all(k, k in [] || object.metadata.?labels[?k] == oldObject.metadata.?labels[?k]) &&
        pod.metadata.?annotations.orValue({}).all(k, k in [] || object.metadata.?annotations[?k] == oldObject.metadata.?annotations[?k])) &&
        object.metadata.?finalizers == oldObject.metadata.?finalizers &&
        (object.metadata.?ownerReferences == oldObject.metadata.?ownerReferences)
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
  name: reseat
spec:
  policyName: reseat
  validationActions: [Deny]
