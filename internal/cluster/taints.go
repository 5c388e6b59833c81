package cluster

import (
	"strings"

	corev1 "k8s.io/api/core/v1"
)

// SteerTaint is the key of the taint that reseat itself puts on a source node.
const SteerTaint = "reseat.dev/steer"

// IsBootTaint reports whether a taint marks a node, or one of its agents, as
// not up yet.
func IsBootTaint(key string) bool {
	switch key {
	case corev1.TaintNodeNotReady, corev1.TaintNodeUnreachable, corev1.TaintNodeNetworkUnavailable,
		"node.cloudprovider.kubernetes.io/uninitialized", "karpenter.sh/unregistered":
		return true
	}
	return strings.HasSuffix(key, "agent-not-ready") || hasPrefix(key, "readiness.k8s.io/",
		"startup-taint.cluster-autoscaler.kubernetes.io/", "ignore-taint.cluster-autoscaler.kubernetes.io/")
}

// Lingers reports whether the taint may outlast the trouble that it marks by
// some seconds. Pods tolerate these by default, so they don't close a node.
func Lingers(taint *corev1.Taint) bool {
	return taint.Effect == corev1.TaintEffectNoExecute && (taint.Key == corev1.TaintNodeNotReady || taint.Key == corev1.TaintNodeUnreachable)
}

func isDrainTaint(key string) bool {
	switch key {
	case corev1.TaintNodeUnschedulable, "ToBeDeletedByClusterAutoscaler", "karpenter.sh/disrupted", "karpenter.sh/disruption":
		return true
	}
	return false
}

// IsAutomaticTaint reports whether Kubernetes, an autoscaler, a node agent or
// reseat sets this taint by itself. Nobody meant such a taint to move pods.
func IsAutomaticTaint(key string) bool {
	return IsBootTaint(key) || isDrainTaint(key) || key == SteerTaint || key == "DeletionCandidateOfClusterAutoscaler" ||
		hasPrefix(key, "node.kubernetes.io/", "node.cloudprovider.kubernetes.io/", "karpenter.sh/",
			"status-taint.cluster-autoscaler.kubernetes.io/")
}

func hasPrefix(text string, prefixes ...string) bool {
	for _, prefix := range prefixes {
		if strings.HasPrefix(text, prefix) {
			return true
		}
	}
	return false
}
