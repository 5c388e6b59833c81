# yaml-language-server: $schema=policy.schema.json
# Move pods aside for one that has been Pending for five minutes, so that an autoscaler goes first.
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
      - name: MakeRoom
        args:
          autoscalerHeadStart: 5m
    plugins:
      balance:
        enabled: [MakeRoom]
