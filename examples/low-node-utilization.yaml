# yaml-language-server: $schema=policy.schema.json
# Move pods from nodes above 60% to nodes at or below 25%, by their requests.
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
      - name: LowNodeUtilization
        args:
          thresholds: {cpu: 25, memory: 25}
          targetThresholds: {cpu: 60, memory: 60}
    plugins:
      balance:
        enabled: [LowNodeUtilization]
