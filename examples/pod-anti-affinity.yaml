# yaml-language-server: $schema=policy.schema.json
# Separate pods that a required anti-affinity should keep apart.
apiVersion: descheduler/v1alpha2
kind: DeschedulerPolicy
profiles:
  - name: default
    pluginConfig:
      - name: RemovePodsViolatingInterPodAntiAffinity
        args:
          namespaces:
            exclude: [kube-system]
    plugins:
      deschedule:
        enabled: [RemovePodsViolatingInterPodAntiAffinity]
