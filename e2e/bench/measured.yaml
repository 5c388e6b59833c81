# LowNodeLoad, on measured usage. The nodes with a heavy pod are hot, and one sample is enough to say so.
apiVersion: descheduler/v1alpha2
kind: DeschedulerPolicy
profiles:
- name: measured
  pluginConfig:
  - name: LowNodeLoad
    args:
      lowThresholds: {cpu: 25}
      highThresholds: {cpu: 50}
      anomalyCondition: {consecutiveAbnormalities: 1}
  plugins:
    deschedule:
      enabled: [RemovePodsViolatingNodeTaints]
    balance:
      enabled: [LowNodeLoad]
