# yaml-language-server: $schema=policy.schema.json
# Replace the pods labelled app=renderer once they are a day old.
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
      - name: PodLifeTime
        args:
          maxPodLifeTimeSeconds: 86400
          labelSelector:
            matchLabels:
              app: renderer
    plugins:
      deschedule:
        enabled: [PodLifeTime]
