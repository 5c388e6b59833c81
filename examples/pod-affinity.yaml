# yaml-language-server: $schema=policy.schema.json
# Make a pod follow the pod that it requires beside it.
apiVersion: descheduler/v1alpha2
kind: DeschedulerPolicy
profiles:
  - name: default
    pluginConfig:
      - name: RemovePodsViolatingInterPodAffinity
    plugins:
      deschedule:
        enabled: [RemovePodsViolatingInterPodAffinity]
