# yaml-language-server: $schema=policy.schema.json
# Relieve nodes whose measured usage stays high. It needs metrics-server.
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
      - name: LowNodeLoad
        args:
          lowThresholds: {cpu: 40, memory: 50}
          highThresholds: {cpu: 75, memory: 85}
          anomalyCondition:
            consecutiveAbnormalities: 3
    plugins:
      balance:
        enabled: [LowNodeLoad]
