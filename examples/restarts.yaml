# yaml-language-server: $schema=policy.schema.json
# Replace a pod that is crash-looping and has restarted 20 times.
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
      - name: RemovePodsHavingTooManyRestarts
        args:
          podRestartThreshold: 20
          includingInitContainers: true
          states: [CrashLoopBackOff]
    plugins:
      deschedule:
        enabled: [RemovePodsHavingTooManyRestarts]
