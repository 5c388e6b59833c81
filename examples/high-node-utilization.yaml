# yaml-language-server: $schema=policy.schema.json
# Empty nodes at or below 30%, so that an autoscaler can remove them.
# It needs --steer, or a packing scheduler named by --scheduler-config.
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
      - name: HighNodeUtilization
        args:
          thresholds: {cpu: 30, memory: 30}
    plugins:
      balance:
        enabled: [HighNodeUtilization]
