# A few unequal nodes, with network storage and many single replicas.
apiVersion: descheduler/v1alpha2
kind: DeschedulerPolicy
profiles:
  - name: homelab
    pluginConfig:
      - name: DefaultEvictor
        args:
          podProtections:
            defaultDisabled: [PodsWithEmptyDir, PodsWithNodeFiles]
            extraEnabled: [StorageEnginePods]
          spreadCriticalPods: true
          removeProtectedFailedPods: true
          migrationLimits:
            maxMigratingWithClaims: 3
      - name: RemoveFailedPods
        args:
          # What a kubelet says of the pods that it stopped, or did not take back, around a shutdown.
          reasons: [NodeAffinity, NodeLost, NodeShutdown, Shutdown, Terminated, UnexpectedAdmissionError]
          excludeOwnerKinds: [Job]
          minPodLifetimeSeconds: 0
      - name: RemovePodsHavingTooManyRestarts
        args:
          podRestartThreshold: 100
          includingInitContainers: true
      - name: RemovePodsOnUnhealthyNodes
      - name: SurgeOffCordonedNodes
      - name: RemovePodsViolatingNodeTaints
      - name: RemovePodsViolatingNodeAffinity
        args:
          nodeAffinityType: [requiredDuringSchedulingIgnoredDuringExecution]
      - name: RemovePodsViolatingInterPodAntiAffinity
        args:
          includePreferred: true
      - name: RemovePodsViolatingTopologySpreadConstraint
        args:
          constraints: [DoNotSchedule, ScheduleAnyway]
      - name: RemoveDuplicates
      - name: Rebalance
        args:
          skipAutoscaledNodes: true
    plugins:
      deschedule:
        enabled:
          - RemoveFailedPods
          - RemovePodsHavingTooManyRestarts
          - RemovePodsOnUnhealthyNodes
          - SurgeOffCordonedNodes
          - RemovePodsViolatingNodeTaints
          - RemovePodsViolatingNodeAffinity
          - RemovePodsViolatingInterPodAntiAffinity
      balance:
        enabled:
          - RemovePodsViolatingTopologySpreadConstraint
          - RemoveDuplicates
          - Rebalance
