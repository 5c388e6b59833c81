# yaml-language-server: $schema=policy.schema.json
# Remove failed pods that are ten minutes old, ownerless ones too, but not a Job's.
apiVersion: descheduler/v1alpha2
kind: DeschedulerPolicy
profiles:
  - name: default
    pluginConfig:
      - name: DefaultEvictor
        args:
          podProtections:
            defaultDisabled: [FailedBarePods]
      - name: RemoveFailedPods
        args:
          minPodLifetimeSeconds: 600
          excludeOwnerKinds: [Job]
    plugins:
      deschedule:
        enabled: [RemoveFailedPods]
