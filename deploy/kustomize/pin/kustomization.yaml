# Adds --pin to ../deployment. cert-manager issues the webhook's certificate.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources:
  - webhook.yaml
  - admissionpolicy.yaml
labels:
  - pairs:
      app.kubernetes.io/name: reseat
      app.kubernetes.io/instance: reseat
patches:
  - target: {kind: ClusterRole, name: reseat}
    patch: |
      - {op: add, path: /rules/-, value: {apiGroups: [""], resources: [pods], verbs: [patch]}}
      - {op: add, path: /rules/-, value: {apiGroups: [""], resources: [pods/status], verbs: [patch]}}
  - target: {kind: Role, name: reseat, namespace: reseat}
    patch: |
      - {op: add, path: /rules/-, value: {apiGroups: [""], resources: [configmaps], resourceNames: [reseat-pins], verbs: [get, list, watch, update]}}
      - {op: add, path: /rules/-, value: {apiGroups: [""], resources: [pods], verbs: [create, delete]}}
  - target: {kind: Deployment, name: reseat, namespace: reseat}
    patch: |
      - {op: add, path: /spec/template/spec/containers/0/args/-, value: --pin}
      - {op: add, path: /spec/template/spec/containers/0/args/-, value: --pin-cert-dir=/etc/reseat/pin}
      - {op: add, path: /spec/template/spec/containers/0/ports/-, value: {name: pin, containerPort: 10260}}
  - patch: |
      apiVersion: apps/v1
      kind: Deployment
      metadata: {name: reseat, namespace: reseat}
      spec:
        template:
          spec:
            containers:
              - name: reseat
                volumeMounts: [{name: pin, mountPath: /etc/reseat/pin, readOnly: true}]
            volumes: [{name: pin, secret: {secretName: reseat-pin-issued}}]
