apiVersion: descheduler/v1alpha2
kind: DeschedulerPolicy
profiles:
  - name: default
    pluginConfig:
      - name: RemovePodsBeforeMaintenance
        args:
          after: 5m
          ignoredReasons: [LiveMigration]
    plugins:
      deschedule:
        enabled: [RemovePodsBeforeMaintenance]
