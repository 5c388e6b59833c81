# yaml-language-server: $schema=policy.schema.json
# Relieve nodes whose measured usage stays high. It needs metrics-server.
apiVersion: descheduler/v1alpha2
kind: DeschedulerPolicy
profiles:
  - name: default
    pluginConfig:
      - name: LowNodeLoad
        args:
          lowThresholds: {cpu: 40, memory: 50}
          highThresholds: {cpu: 75, memory: 85}
          anomalyCondition:
            consecutiveAbnormalities: 3
    plugins:
      balance:
        enabled: [LowNodeLoad]
