# yaml-language-server: $schema=policy.schema.json
# Separate pods that a required anti-affinity should keep apart.
apiVersion: descheduler/v1alpha2
kind: DeschedulerPolicy
profiles:
  - name: default
    pluginConfig:
      # These are the default preset's protections. Without them a policy gets upstream's.
      - name: DefaultEvictor
        args:
          podProtections:
            defaultDisabled: [PodsWithEmptyDir]
            extraEnabled: [PodsWithPVCUnlessEnabled]
      - name: RemovePodsViolatingInterPodAntiAffinity
        args:
          namespaces:
            exclude: [kube-system]
    plugins:
      deschedule:
        enabled: [RemovePodsViolatingInterPodAntiAffinity]
