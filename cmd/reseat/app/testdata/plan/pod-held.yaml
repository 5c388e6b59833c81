apiVersion: reseat.dev/v1
kind: PodExplanation
namespace: apps
node: n2
obstacle:
  detail: 'the PodDisruptionBudget db allows no disruption: it wants 1 healthy, and
    has 1'
  fix: add a replica, or loosen the PodDisruptionBudget db
  reason: DisruptionBudget
  waitsFor: the disruption budget to allow it
placement:
  fitting: 2
  nodeCount: 4
  nodes:
  - couldWin: true
    node: n3
    scores:
    - plugin: NodeResourcesFit
      score: 75
      weight: 1
    - plugin: PodTopologySpread
      score: 100
      weight: 2
    - plugin: NodeResourcesBalancedAllocation
      score: 100
      weight: 1
    total: 375
  - node: n1
    scores:
    - plugin: NodeResourcesFit
      score: 29
      weight: 1
    - plugin: PodTopologySpread
      score: 100
      weight: 2
    - plugin: NodeResourcesBalancedAllocation
      score: 82
      weight: 1
    total: 311
  - current: true
    filter: TaintToleration
    node: n2
    refusal: 'node(s) had untolerated taint {retired: }'
    total: 0
  - filter: NodeUnschedulable
    node: n4
    refusal: node(s) were unschedulable
    total: 0
pod: db-0
rules:
- id: opt-in
  question: Has its namespace opted in?
  rule: its namespace has opted in
- id: scope
  question: Do the policy's selectors take it in?
  rule: within the policy's scope
- id: protection
  question: Do the policy and its annotations let it move?
  rule: not protected
- id: steady
  question: Is its workload free of rollouts, scaling and drains?
  rule: its workload is steady
- id: backoff
  question: Did earlier moves of its workload go well?
  rule: not on back-off
- id: stable
  question: 'Is reseat free to evict: not paused, and no nodes going down?'
  rule: the cluster is calm
- id: window
  question: Do the windows allow a move at this time?
  rule: within its window
- id: strategy
  question: Does the strategy itself see no obstacle?
  rule: the strategy is ready
- id: surge
  question: Can it surge, if it asks to?
  rule: it can surge, if it asks to
- id: spare
  question: Can its workload spare a replica?
  rule: its workload can spare it
- id: eviction
  obstacle:
    detail: 'the PodDisruptionBudget db allows no disruption: it wants 1 healthy,
      and has 1'
    fix: add a replica, or loosen the PodDisruptionBudget db
    reason: DisruptionBudget
    waitsFor: the disruption budget to allow it
  question: Would its disruption budget allow the eviction?
  rule: the API would allow it
- id: throttle
  question: Do the rate and the limits allow another move?
  rule: the throttle allows it
- id: landing
  question: Would it land on a node where that helps?
  rule: the move will help
- id: landing-free
  question: Is that node ready to take it now?
  rule: its landing is free
source:
  files:
  - standard input
  flags:
    eviction-qps: "0.5"
  nodes: 4
  pods: 10
  policy: Published
  state: reseat/reseat-state
strategies:
- obstacle:
    detail: 'the PodDisruptionBudget db allows no disruption: it wants 1 healthy,
      and has 1'
    fix: add a replica, or loosen the PodDisruptionBudget db
    reason: DisruptionBudget
    waitsFor: the disruption budget to allow it
  profile: taints
  strategy: RemovePodsViolatingNodeTaints
  wants: true
  why: it does not tolerate the taint retired:NoSchedule
- profile: taints
  strategy: Requested
  wants: false
strategy: RemovePodsViolatingNodeTaints
summary: 'It is held: the PodDisruptionBudget db allows no disruption: it wants 1
  healthy, and has 1.'
time: "2000-01-01T00:00:00Z"
verdict: Held
workload:
  kind: Deployment
  name: db
  namespace: apps
