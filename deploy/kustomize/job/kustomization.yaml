apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - ../base
  - job.yaml
labels:
  - pairs:
      app.kubernetes.io/name: reseat
      app.kubernetes.io/instance: reseat
    includeTemplates: true
