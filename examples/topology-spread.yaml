# yaml-language-server: $schema=policy.schema.json
# Restore hard and soft spread constraints. If the short zone is full, evict one
# pod anyway, so that an autoscaler adds a node there.
apiVersion: descheduler/v1alpha2
kind: DeschedulerPolicy
evictWithoutRoom: true
profiles:
  - name: default
    pluginConfig:
      # These are the default preset's protections. Without them a policy gets upstream's.
      - name: DefaultEvictor
        args:
          podProtections:
            defaultDisabled: [PodsWithEmptyDir]
            extraEnabled: [PodsWithPVCUnlessEnabled]
      - name: RemovePodsViolatingTopologySpreadConstraint
        args:
          constraints: [DoNotSchedule, ScheduleAnyway]
    plugins:
      balance:
        enabled: [RemovePodsViolatingTopologySpreadConstraint]
