# Every strategy that needs no metrics server, but for HighNodeUtilization, which undoes what the load strategies do.
apiVersion: descheduler/v1alpha2
kind: DeschedulerPolicy
profiles:
- name: every
  pluginConfig:
  - name: RemovePodsHavingTooManyRestarts
    args: {podRestartThreshold: 100}
  - name: PodLifeTime
    args: {maxPodLifeTimeSeconds: 604800}
  - name: RemovePodsViolatingNodeAffinity
    args: {nodeAffinityType: [requiredDuringSchedulingIgnoredDuringExecution, preferredDuringSchedulingIgnoredDuringExecution]}
  - name: LowNodeUtilization
    args:
      thresholds: {cpu: 25}
      targetThresholds: {cpu: 50}
  plugins:
    deschedule:
      enabled:
      - RemoveFailedPods
      - RemovePodsHavingTooManyRestarts
      - PodLifeTime
      - RemovePodsViolatingNodeTaints
      - RemovePodsViolatingNodeAffinity
      - RemovePodsViolatingInterPodAntiAffinity
      - RemovePodsViolatingInterPodAffinity
    balance:
      enabled: [RemovePodsViolatingTopologySpreadConstraint, RemoveDuplicates, Rebalance, LowNodeUtilization]
