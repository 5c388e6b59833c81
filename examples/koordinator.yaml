# Koordinator's own format. reseat validate prints the limits that it implies.
# Unlike the default preset, it has Koordinator's protections: pods with an emptyDir stay, and those with claims move.
apiVersion: descheduler/v1alpha2
kind: DeschedulerConfiguration
deschedulingInterval: 5m
maxNoOfPodsToEvictPerNode: 4
profiles:
  - name: default
    plugins:
      deschedule:
        enabled:
          - name: RemovePodsHavingTooManyRestarts
    pluginConfig:
      - name: RemovePodsHavingTooManyRestarts
        args:
          podRestartThreshold: 50
      - name: MigrationController
        args:
          defaultJobMode: EvictDirectly
          maxMigratingPerWorkload: 20%
          skipCheckExpectedReplicas: true
