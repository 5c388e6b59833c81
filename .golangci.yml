version: "2"

run:
  timeout: 15m
  build-tags: [browser, real, release, soak]

linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - durationcheck
    - errorlint
    - gocritic
    - misspell
    - nilnesserr
    - nolintlint
    - revive
    - unconvert
    - usestdlibvars
    - wastedassign
  settings:
    errcheck:
      exclude-functions: [fmt.Fprint, fmt.Fprintf, fmt.Fprintln]
    staticcheck:
      # Its builders make cases read as sentences.
      dot-import-whitelist: [reseat.dev/reseat/internal/cluster/clustertest]
    nolintlint: {require-explanation: true, require-specific: true}
    revive:
      rules:
        - name: context-as-argument
          arguments: [{allowTypesBefore: "*testing.T,testing.TB"}]
        - name: error-return
        - name: exported
          arguments: [disableStutteringCheck]
        - name: indent-error-flow
        - name: package-comments
        - name: receiver-naming
        - name: superfluous-else
        - name: unreachable-code
        - name: var-naming
    depguard:
      rules:
        libraries:
          files: [$all]
          deny:
            - {pkg: sigs.k8s.io/controller-runtime, desc: use client-go}
            - {pkg: k8s.io/kubernetes, desc: it is not a library}
            - {pkg: k8s.io/apiserver, desc: it is too heavy for a controller}
        e2e:
          files: ["${config-path}/e2e/**"]
          list-mode: lax
          allow: [reseat.dev/reseat/e2e]
          deny: [{pkg: reseat.dev/reseat, desc: scenarios drive the binary from outside}]
        controller:
          files: ["${config-path}/controller/*.go", "!$test"]
          list-mode: lax
          allow:
            - reseat.dev/reseat/controller/
            - reseat.dev/reseat/internal
            - reseat.dev/reseat/ratelimit
            - reseat.dev/reseat/strategies
            - reseat.dev/reseat/triggers
            - reseat.dev/reseat/watchers
          deny: [{pkg: reseat.dev/reseat, desc: imports point down only}]
        planner:
          files: ["${config-path}/controller/planner/**", "!$test"]
          list-mode: lax
          allow:
            - reseat.dev/reseat/controller/planner
            - reseat.dev/reseat/internal
            - reseat.dev/reseat/ratelimit
            - reseat.dev/reseat/strategies
          deny: [{pkg: reseat.dev/reseat, desc: imports point down only}]
        evictor:
          files: ["${config-path}/controller/evictor/**", "!$test"]
          list-mode: lax
          allow:
            - reseat.dev/reseat/controller/evictor
            - reseat.dev/reseat/internal
          deny: [{pkg: reseat.dev/reseat, desc: imports point down only}]
        state:
          files: ["${config-path}/controller/state/**", "!$test"]
          list-mode: lax
          allow:
            - reseat.dev/reseat/controller/state
            - reseat.dev/reseat/internal
          deny: [{pkg: reseat.dev/reseat, desc: imports point down only}]
        status:
          files: ["${config-path}/controller/status/**", "!$test"]
          list-mode: lax
          allow:
            - reseat.dev/reseat/controller/status
            - reseat.dev/reseat/internal
          deny: [{pkg: reseat.dev/reseat, desc: imports point down only}]
        watchers:
          files: ["${config-path}/watchers/**", "!$test"]
          list-mode: lax
          allow:
            - reseat.dev/reseat/watchers
            - reseat.dev/reseat/internal
          deny: [{pkg: reseat.dev/reseat, desc: imports point down only}]
        triggers:
          files: ["${config-path}/triggers/**", "!$test"]
          list-mode: lax
          allow:
            - reseat.dev/reseat/triggers
            - reseat.dev/reseat/internal
          deny: [{pkg: reseat.dev/reseat, desc: imports point down only}]
        strategies:
          files: ["${config-path}/strategies/**", "!$test"]
          list-mode: lax
          allow:
            - reseat.dev/reseat/strategies
            - reseat.dev/reseat/internal
          deny: [{pkg: reseat.dev/reseat, desc: imports point down only}]
        ratelimit:
          files: ["${config-path}/ratelimit/**", "!$test"]
          list-mode: lax
          allow:
            - reseat.dev/reseat/ratelimit
            - reseat.dev/reseat/internal
          deny: [{pkg: reseat.dev/reseat, desc: imports point down only}]
        cluster:
          files: ["${config-path}/internal/cluster/**", "!$test"]
          list-mode: lax
          allow:
            - reseat.dev/reseat/internal/cluster
          deny: [{pkg: reseat.dev/reseat, desc: imports point down only}]
        kube:
          files: ["${config-path}/internal/kube/**", "!$test"]
          list-mode: lax
          allow:
            - reseat.dev/reseat/internal/kube
          deny: [{pkg: reseat.dev/reseat, desc: imports point down only}]
        move:
          files: ["${config-path}/internal/move/**", "!$test"]
          list-mode: lax
          allow:
            - reseat.dev/reseat/internal/cluster
            - reseat.dev/reseat/internal/move
          deny: [{pkg: reseat.dev/reseat, desc: imports point down only}]
        placement:
          files: ["${config-path}/internal/placement/**", "!$test"]
          list-mode: lax
          allow:
            - reseat.dev/reseat/internal/cluster
            - reseat.dev/reseat/internal/move
            - reseat.dev/reseat/internal/placement
          deny: [{pkg: reseat.dev/reseat, desc: imports point down only}]
        pin:
          files: ["${config-path}/internal/pin/**", "!$test"]
          list-mode: lax
          allow:
            - reseat.dev/reseat/internal/cluster
            - reseat.dev/reseat/internal/kube
            - reseat.dev/reseat/internal/move
          deny: [{pkg: reseat.dev/reseat, desc: imports point down only}]
        policy:
          files: ["${config-path}/internal/policy/**", "!$test"]
          list-mode: lax
          allow:
            - reseat.dev/reseat/internal/cluster
            - reseat.dev/reseat/internal/move
            - reseat.dev/reseat/internal/policy
            - reseat.dev/reseat/internal/textutil
          deny: [{pkg: reseat.dev/reseat, desc: imports point down only}]
        stability:
          files: ["${config-path}/internal/stability/**", "!$test"]
          list-mode: lax
          allow:
            - reseat.dev/reseat/internal/cluster
            - reseat.dev/reseat/internal/move
          deny: [{pkg: reseat.dev/reseat, desc: imports point down only}]
        search:
          files: ["${config-path}/internal/search/**", "!$test"]
          list-mode: lax
          allow:
            - reseat.dev/reseat/internal/cluster
            - reseat.dev/reseat/internal/move
          deny: [{pkg: reseat.dev/reseat, desc: imports point down only}]
        packing:
          files: ["${config-path}/internal/packing/**", "!$test"]
          list-mode: lax
          allow:
            - reseat.dev/reseat/internal/cluster
          deny: [{pkg: reseat.dev/reseat, desc: imports point down only}]
        advice:
          files: ["${config-path}/internal/advice/**", "!$test"]
          list-mode: lax
          allow:
            - reseat.dev/reseat/controller/planner
            - reseat.dev/reseat/internal/cluster
            - reseat.dev/reseat/internal/move
            - reseat.dev/reseat/internal/policy
            - reseat.dev/reseat/strategies
          deny: [{pkg: reseat.dev/reseat, desc: imports point down only}]
        tracker:
          files: ["${config-path}/internal/tracker/**", "!$test"]
          list-mode: lax
          allow:
            - reseat.dev/reseat/internal/cluster
            - reseat.dev/reseat/internal/move
            - reseat.dev/reseat/internal/placement
            - reseat.dev/reseat/internal/stability
            - reseat.dev/reseat/ratelimit
          deny: [{pkg: reseat.dev/reseat, desc: imports point down only}]
        rules:
          files: ["${config-path}/internal/rules/**", "!$test"]
          list-mode: lax
          allow:
            - reseat.dev/reseat/internal/cluster
            - reseat.dev/reseat/internal/move
            - reseat.dev/reseat/internal/placement
            - reseat.dev/reseat/internal/policy
            - reseat.dev/reseat/internal/search
            - reseat.dev/reseat/internal/tracker
            - reseat.dev/reseat/ratelimit
            - reseat.dev/reseat/strategies
          deny: [{pkg: reseat.dev/reseat, desc: imports point down only}]
        explain:
          files: ["${config-path}/internal/explain/**", "!$test"]
          list-mode: lax
          allow:
            - reseat.dev/reseat/internal/cluster
            - reseat.dev/reseat/internal/move
            - reseat.dev/reseat/internal/placement
            - reseat.dev/reseat/internal/rules
            - reseat.dev/reseat/internal/search
            - reseat.dev/reseat/internal/tracker
            - reseat.dev/reseat/ratelimit
            - reseat.dev/reseat/strategies
          deny: [{pkg: reseat.dev/reseat, desc: imports point down only}]
        telemetry:
          files: ["${config-path}/internal/telemetry/**", "!$test"]
          list-mode: lax
          allow:
            - reseat.dev/reseat/internal/cluster
            - reseat.dev/reseat/internal/kube
            - reseat.dev/reseat/internal/move
            - reseat.dev/reseat/internal/telemetry
            - reseat.dev/reseat/internal/textutil
          deny: [{pkg: reseat.dev/reseat, desc: imports point down only}]
  exclusions:
    presets: [std-error-handling]

formatters:
  enable: [gofmt]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
