package policy

import "time"

// Evictor says which pods a profile may move, and how. It is the one form of
// upstream's DefaultEvictor and Koordinator's MigrationController.
type Evictor struct {
	Scope
	// NamespaceSelector must match the labels of the pod's namespace.
	NamespaceSelector Selector
	// TargetNodes must match a node that the pod fits on.
	TargetNodes Selector
	// NodeFit is kept only so that a converted policy still suits upstream. reseat always checks the fit.
	NodeFit bool

	Protect           Protections
	PriorityThreshold PriorityThreshold
	// NodeFiles are more paths that every node has.
	NodeFiles []string
	// SpreadCriticalPods lets a system-critical Deployment's replicas be spread, one at a time.
	SpreadCriticalPods bool
	// RemoveProtectedFailedPods keeps no Failed pod for its volumes or its priority.
	RemoveProtectedFailedPods bool
	// MinReplicas protects the pods of an owner that has fewer. It is 0, or at least 2.
	MinReplicas int
	// MinPodAge protects a pod that has not started, or started more recently.
	MinPodAge time.Duration
	// NoEvictionMandatory turns the prefer-no-eviction annotation from a tie-break into a protection.
	NoEvictionMandatory bool

	EvictionPolicy EvictionPolicy
	Migration      MigrationLimits
}

// Protections lists the kinds of pod that stay. True protects.
type Protections struct {
	EmptyDir bool
	HostPath bool
	// NodeFiles extends HostPath to read-only mounts of files that every node has.
	NodeFiles          bool
	DaemonSetPods      bool
	SystemCriticalPods bool
	// BarePods are ownerless pods that have not failed.
	BarePods       bool
	FailedBarePods bool
	// PodsWithPVC covers every claim, or with StorageClasses only claims of
	// those classes and claims whose class is unknown.
	PodsWithPVC    bool
	StorageClasses []string
	// PodsWithPVCUnlessEnabled keeps a pod with a claim from optional moves,
	// unless the pod itself carries reseat.dev/enabled: "true".
	PodsWithPVCUnlessEnabled bool
	PodsWithoutPDB           bool
	PodsWithResourceClaims   bool
	StorageEnginePods        bool
}

// PriorityThreshold protects pods at or above a priority. At most one field is set.
type PriorityThreshold struct {
	// Value is the lowest protected priority.
	Value *int32 `json:"value" min:"-2147483648"`
	// Name is a PriorityClass whose value is the lowest protected priority.
	Name string `json:"name"`
}

// EvictionPolicy is how a pod is made to leave.
type EvictionPolicy string

// The ways to make a pod leave.
const (
	// Eviction uses the Eviction API, which honours PodDisruptionBudgets.
	Eviction EvictionPolicy = "Eviction"
	// Delete deletes the pod, whatever its PodDisruptionBudget allows.
	Delete EvictionPolicy = "Delete"
	// SoftEviction only annotates the pod, for another controller to remove it.
	SoftEviction EvictionPolicy = "SoftEviction"
)
