# The rights that reseat lacks when its image runs in an install of kubernetes-sigs/descheduler.
# docs/migration.md says what each one restores. The subjects are the ServiceAccounts of upstream's
# chart, under the release name descheduler, and of its Kustomize base. Change them if yours differs.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: descheduler-reseat}
rules:
  - apiGroups: [""]
    resources: [persistentvolumeclaims, persistentvolumes, replicationcontrollers, services]
    verbs: [list, watch]
  - apiGroups: [apps]
    resources: [deployments, replicasets, statefulsets]
    verbs: [list, watch]
  - apiGroups: [policy]
    resources: [poddisruptionbudgets]
    verbs: [list, watch]
  - apiGroups: [storage.k8s.io]
    resources: [csidrivers, csinodes, csistoragecapacities, storageclasses, volumeattachments]
    verbs: [list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: descheduler-reseat}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: descheduler-reseat}
subjects:
  - {kind: ServiceAccount, name: descheduler, namespace: kube-system}
  - {kind: ServiceAccount, name: descheduler-sa, namespace: kube-system}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: descheduler-reseat, namespace: kube-system}
rules:
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [reseat-state]
    verbs: [get, list, watch, update]
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [create]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: descheduler-reseat, namespace: kube-system}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: descheduler-reseat}
subjects:
  - {kind: ServiceAccount, name: descheduler, namespace: kube-system}
  - {kind: ServiceAccount, name: descheduler-sa, namespace: kube-system}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: descheduler-reseat, namespace: kube-node-lease}
rules:
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: descheduler-reseat, namespace: kube-node-lease}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: descheduler-reseat}
subjects:
  - {kind: ServiceAccount, name: descheduler, namespace: kube-system}
  - {kind: ServiceAccount, name: descheduler-sa, namespace: kube-system}
