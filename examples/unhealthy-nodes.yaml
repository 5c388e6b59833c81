# yaml-language-server: $schema=policy.schema.json
# Clear a node whose kernel has hung, or that has been short of memory for ten minutes.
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
      - name: RemovePodsOnUnhealthyNodes
        args:
          conditions:
            - {type: KernelDeadlock, for: 1m}
            - {type: MemoryPressure, for: 10m}
    plugins:
      deschedule:
        enabled: [RemovePodsOnUnhealthyNodes]
