apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - ../base
  - deployment.yaml
labels:
  - pairs:
      app.kubernetes.io/name: reseat
      app.kubernetes.io/instance: reseat
    includeTemplates: true
patches:
  - target: {kind: Role, name: reseat, namespace: reseat}
    patch: |
      - op: add
        path: /rules/-
        value: {apiGroups: [coordination.k8s.io], resources: [leases], resourceNames: [reseat], verbs: [get, watch, update]}
      - op: add
        path: /rules/-
        value: {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [create]}
