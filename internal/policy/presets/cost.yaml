# Fewer and cheaper nodes. It spreads pods only where they ask for that.
apiVersion: descheduler/v1alpha2
kind: DeschedulerPolicy
profiles:
  - name: cost
    pluginConfig:
      - name: DefaultEvictor
        args:
          podProtections:
            defaultDisabled: [PodsWithEmptyDir]
            extraEnabled: [PodsWithPVCUnlessEnabled]
      - name: RemovePodsHavingTooManyRestarts
        args:
          podRestartThreshold: 100
          includingInitContainers: true
      - name: RemovePodsOnUnhealthyNodes
      - name: SurgeOffCordonedNodes
      - name: RemovePodsViolatingNodeTaints
      - name: RemovePodsViolatingNodeAffinity
        args:
          nodeAffinityType: [requiredDuringSchedulingIgnoredDuringExecution, preferredDuringSchedulingIgnoredDuringExecution]
      - name: RemovePodsViolatingInterPodAntiAffinity
        args:
          includePreferred: true
      - name: RemovePodsViolatingTopologySpreadConstraint
        args:
          constraints: [DoNotSchedule, ScheduleAnyway]
      - name: MakeRoom
      - name: Consolidate
    plugins:
      deschedule:
        enabled:
          - RemovePodsHavingTooManyRestarts
          - RemovePodsOnUnhealthyNodes
          - SurgeOffCordonedNodes
          - RemovePodsViolatingNodeTaints
          - RemovePodsViolatingNodeAffinity
          - RemovePodsViolatingInterPodAntiAffinity
      balance:
        enabled:
          - RemovePodsViolatingTopologySpreadConstraint
          - MakeRoom
          - Consolidate
