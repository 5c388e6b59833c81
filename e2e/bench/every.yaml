# Every strategy that can share a policy and a cluster. packing.yaml and measured.yaml have the other two.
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
