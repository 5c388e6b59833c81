package search

import (
	"k8s.io/apimachinery/pkg/types"

	"reseat.dev/reseat/internal/cluster"
	"reseat.dev/reseat/internal/move"
)

// Proposal is the part of a strategy's proposal that decides which others are equivalent to it.
type Proposal struct {
	Pod    *cluster.Pod
	Rank   move.Rank
	Leaves string
}

// Equivalence says which proposals one rejection stands for.
type Equivalence uint8

// The equivalences, narrowest first. Replicas are pods of one class, proposed at one rank.
const (
	// ThisPod is the same pod, asked to leave the same domain.
	ThisPod Equivalence = iota
	// ReplicasOnNode are those on the same node, asked to leave the same domain.
	ReplicasOnNode
	// ReplicasElsewhere are all replicas, as far as any node but their own goes.
	ReplicasElsewhere
	AllReplicas
	// Pool is all pods with the same NodeRules.
	Pool
)

// equivalenceKey is equal for equivalent proposals.
type equivalenceKey struct {
	equivalence  Equivalence
	rank         move.Rank
	pod          types.UID
	class        *cluster.PodClass
	pool         *cluster.NodeRules
	node, leaves string
}

func (e Equivalence) key(p Proposal) equivalenceKey {
	key := equivalenceKey{equivalence: e}
	switch e {
	case ThisPod:
		key.pod, key.leaves = p.Pod.UID, p.Leaves
	case ReplicasOnNode:
		key.class, key.rank, key.node, key.leaves = p.Pod.PodClass, p.Rank, p.Pod.Node, p.Leaves
	case ReplicasElsewhere, AllReplicas:
		key.class, key.rank = p.Pod.PodClass, p.Rank
	case Pool:
		key.pool = p.Pod.Rules
	}
	return key
}
