# yaml-language-server: $schema=policy.schema.json
# Remove failed pods that are ten minutes old, but not a Job's. Unlike the default preset, it takes ownerless ones too.
apiVersion: descheduler/v1alpha2
kind: DeschedulerPolicy
profiles:
  - name: default
    pluginConfig:
      - name: DefaultEvictor
        args:
          podProtections:
            defaultDisabled: [FailedBarePods, PodsWithEmptyDir]
            extraEnabled: [PodsWithPVCUnlessEnabled]
      - name: RemoveFailedPods
        args:
          minPodLifetimeSeconds: 600
          excludeOwnerKinds: [Job]
    plugins:
      deschedule:
        enabled: [RemoveFailedPods]
