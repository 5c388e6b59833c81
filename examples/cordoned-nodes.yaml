# yaml-language-server: $schema=policy.schema.json
# Let a drain finish with no downtime for pods annotated reseat.dev/surge: "true" (needs --surge).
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
      - name: SurgeOffCordonedNodes
    plugins:
      deschedule:
        enabled: [SurgeOffCordonedNodes]
