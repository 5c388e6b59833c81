# MakeRoom, and the strategy that answers a taint.
apiVersion: descheduler/v1alpha2
kind: DeschedulerPolicy
profiles:
- name: room
  pluginConfig: [{name: MakeRoom}, {name: RemovePodsViolatingNodeTaints}]
  plugins:
    deschedule:
      enabled: [RemovePodsViolatingNodeTaints]
    balance:
      enabled: [MakeRoom]
