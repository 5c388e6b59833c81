# yaml-language-server: $schema=policy.schema.json
# Move pods off a node that gains a NoSchedule taint they do not tolerate,
# unless the taint is maintenance=planned.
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
      - name: RemovePodsViolatingNodeTaints
        args:
          excludedTaints: [maintenance=planned]
    plugins:
      deschedule:
        enabled: [RemovePodsViolatingNodeTaints]
