# yaml-language-server: $schema=policy.schema.json
# Spread replicas that share a node, except those of StatefulSets.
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
      - name: RemoveDuplicates
        args:
          excludeOwnerKinds: [StatefulSet]
    plugins:
      balance:
        enabled: [RemoveDuplicates]
