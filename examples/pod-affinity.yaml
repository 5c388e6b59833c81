# yaml-language-server: $schema=policy.schema.json
# Make a pod follow the pod that it requires beside it.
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
      - name: RemovePodsViolatingInterPodAffinity
    plugins:
      deschedule:
        enabled: [RemovePodsViolatingInterPodAffinity]
