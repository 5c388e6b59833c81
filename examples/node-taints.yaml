# yaml-language-server: $schema=policy.schema.json
# Move pods off a node that gains a NoSchedule taint they do not tolerate,
# unless the taint is maintenance=planned.
apiVersion: descheduler/v1alpha2
kind: DeschedulerPolicy
profiles:
  - name: default
    pluginConfig:
      - name: RemovePodsViolatingNodeTaints
        args:
          excludedTaints: [maintenance=planned]
    plugins:
      deschedule:
        enabled: [RemovePodsViolatingNodeTaints]
