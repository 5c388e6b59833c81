# yaml-language-server: $schema=policy.schema.json
# Move pods from on-demand nodes to spot nodes, and drain a node whole or not at all.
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
      - name: CustomPriority
        args:
          mode: DrainNode
          evictionOrder:
            - {name: on-demand, nodeSelector: {matchLabels: {karpenter.sh/capacity-type: on-demand}}}
            - {name: spot, nodeSelector: {matchLabels: {karpenter.sh/capacity-type: spot}}}
    plugins:
      balance:
        enabled: [CustomPriority]
