# yaml-language-server: $schema=policy.schema.json
# Empty as many nodes as possible, the dearest first, and keep them empty for an autoscaler (needs --steer).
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
      - name: Consolidate
        args:
          maxLoad: 85
          keepEmptyFor: 20m
          prices:
            - {nodeSelector: karpenter.sh/capacity-type=spot, hourly: 0.06}
            - {nodeSelector: karpenter.sh/capacity-type=on-demand, hourly: 0.19}
    plugins:
      balance:
        enabled: [Consolidate]
