# HighNodeUtilization. The nodes that are a pod short of the rest are under-used, and the limit lets five be emptied.
apiVersion: descheduler/v1alpha2
kind: DeschedulerPolicy
maxNoOfPodsToEvictTotal: 145
profiles:
- name: packing
  pluginConfig:
  - name: HighNodeUtilization
    args:
      thresholds: {cpu: 23}
  plugins:
    balance:
      enabled: [HighNodeUtilization]
