# yaml-language-server: $schema=policy.schema.json
# Even out load on weekday nights, with at most ten evictions an hour.
apiVersion: descheduler/v1alpha2
kind: DeschedulerPolicy
maxNoOfPodsToEvictTotal: 10
limitWindow: 1h
windows:
  - days: [Mon-Fri]
    start: "01:00"
    end: "05:00"
    timeZone: Europe/Berlin
profiles:
  - name: default
    pluginConfig:
      # These are the default preset's protections. Without them a policy gets upstream's.
      - name: DefaultEvictor
        args:
          podProtections:
            defaultDisabled: [PodsWithEmptyDir]
            extraEnabled: [PodsWithPVCUnlessEnabled]
      - name: Rebalance
    plugins:
      balance:
        enabled: [Rebalance]
