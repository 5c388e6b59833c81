# docs/permissions.md gives the reason for each rule, and the rules that features add.
apiVersion: v1
kind: ServiceAccount
metadata: {name: reseat, namespace: reseat}
automountServiceAccountToken: false
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: reseat}
rules:
  - apiGroups: [""]
    resources: [namespaces, nodes, persistentvolumeclaims, persistentvolumes, pods, replicationcontrollers, services]
    verbs: [list, watch]
  - apiGroups: [apps]
    resources: [deployments, replicasets, statefulsets]
    verbs: [list, watch]
  - apiGroups: [policy]
    resources: [poddisruptionbudgets]
    verbs: [list, watch]
  - apiGroups: [scheduling.k8s.io]
    resources: [priorityclasses]
    verbs: [list, watch]
  - apiGroups: [storage.k8s.io]
    resources: [csidrivers, csinodes, csistoragecapacities, storageclasses, volumeattachments]
    verbs: [list, watch]
  - apiGroups: [""]
    resources: [pods/eviction]
    verbs: [create]
  - apiGroups: [events.k8s.io]
    resources: [events]
    verbs: [create]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: reseat}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: reseat}
subjects:
  - {kind: ServiceAccount, name: reseat, namespace: reseat}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: reseat, namespace: reseat}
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
metadata: {name: reseat, namespace: reseat}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: reseat}
subjects:
  - {kind: ServiceAccount, name: reseat, namespace: reseat}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: reseat-node-leases, namespace: kube-node-lease}
rules:
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: reseat-node-leases, namespace: kube-node-lease}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: reseat-node-leases}
subjects:
  - {kind: ServiceAccount, name: reseat, namespace: reseat}
