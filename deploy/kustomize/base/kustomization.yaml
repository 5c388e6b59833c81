# What the three kinds share. Apply ../deployment, ../cronjob or ../job.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - namespace.yaml
  - rbac.yaml
