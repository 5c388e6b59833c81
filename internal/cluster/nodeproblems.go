package cluster

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

// A node condition doesn't say whether True is good news, so only those with a known meaning count.
var (
	// problemsIfTrue are the kubelet's, and those of node-problem-detector that no suffix below covers.
	problemsIfTrue = []corev1.NodeConditionType{
		corev1.NodeMemoryPressure, corev1.NodeDiskPressure, corev1.NodePIDPressure, corev1.NodeNetworkUnavailable,
		"KernelDeadlock", "ReadonlyFilesystem", "ReadOnlyRootFileSystem", "XfsShutdown", "CperHardwareErrorFatal", "CorruptDockerOverlay2",
		"FrequentKubeletRestart", "FrequentContainerdRestart", "FrequentDockerRestart", "FrequentUnregisterNetDevice",
	}
	problemSuffixes = []string{"Problem", "Unhealthy"}
	// problemsIfFalse are those of the EKS node monitoring agent.
	problemsIfFalse = []corev1.NodeConditionType{"KernelReady", "ContainerRuntimeReady", "NetworkingReady", "StorageReady", "AcceleratedHardwareReady"}
)

// clockProblem doesn't keep pods from running.
const clockProblem = "NTPProblem"

func problemsOf(conditions []corev1.NodeCondition) (problems []string) {
	for i := range conditions {
		if condition := &conditions[i]; isProblem(condition) {
			problems = append(problems, string(condition.Type)+"="+string(condition.Status))
		}
	}
	slices.Sort(problems)
	return problems
}

func isProblem(condition *corev1.NodeCondition) bool {
	if condition.Status == corev1.ConditionFalse {
		return slices.Contains(problemsIfFalse, condition.Type)
	}
	hasSuffix := func(suffix string) bool { return strings.HasSuffix(string(condition.Type), suffix) }
	return condition.Status == corev1.ConditionTrue && condition.Type != clockProblem &&
		(slices.Contains(problemsIfTrue, condition.Type) || slices.ContainsFunc(problemSuffixes, hasSuffix))
}

// Improved reports whether n has lost a problem that old had, or declares a feature that old did not.
func (n *Node) Improved(old *Node) bool {
	return slices.ContainsFunc(old.Problems, func(problem string) bool { return !slices.Contains(n.Problems, problem) }) || !old.Declares(n.Features)
}

// Declares reports whether the node declares every one of the features.
func (n *Node) Declares(features []string) bool {
	return !slices.ContainsFunc(features, func(feature string) bool { return !slices.Contains(n.Features, feature) })
}
