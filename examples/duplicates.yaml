# yaml-language-server: $schema=policy.schema.json
# Spread replicas that share a node, except those of StatefulSets.
apiVersion: descheduler/v1alpha2
kind: DeschedulerPolicy
profiles:
  - name: default
    pluginConfig:
      - name: RemoveDuplicates
        args:
          excludeOwnerKinds: [StatefulSet]
    plugins:
      balance:
        enabled: [RemoveDuplicates]
