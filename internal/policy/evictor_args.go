package policy

import (
	"cmp"
	"path"
	"slices"
	"time"
)

const systemCriticalPriority = 2_000_000_000

// evictorArgs are the arguments of DefaultEvictor: upstream's, and reseat's from namespaces on.
type evictorArgs struct {
	evictorSwitches
	// EvictDaemonSetPods is the old way to lift DaemonSetPods.
	EvictDaemonSetPods bool `json:"evictDaemonSetPods" harmless:"true"`
	// IgnorePodsWithoutPDB is the old way to add PodsWithoutPDB.
	IgnorePodsWithoutPDB bool `json:"ignorePodsWithoutPDB"`
	// PodProtections changes the kinds of pod that stay.
	PodProtections protectionsSpec `json:"podProtections"`
	// NamespaceLabelSelector limits moves to the namespaces that it matches.
	NamespaceLabelSelector Selector `json:"namespaceLabelSelector"`
	// MinReplicas protects the pods of an owner that has fewer.
	MinReplicas int `json:"minReplicas"`
	// MinPodAge protects a pod that started more recently.
	MinPodAge time.Duration `json:"minPodAge"`
	// NoEvictionPolicy says whether the prefer-no-eviction annotation protects a pod.
	NoEvictionPolicy string `json:"noEvictionPolicy" enum:"Preferred,Mandatory"`
	// NodeFiles are more files and folders that every node has, so that a read-only mount of one is not local data.
	NodeFiles []string `json:"nodeFiles" harmless:"true"`
	// SpreadCriticalPods lets the replicas of a system-critical Deployment be spread, one at a time.
	SpreadCriticalPods bool `json:"spreadCriticalPods" harmless:"true"`
	// RemoveProtectedFailedPods keeps no Failed pod for its volumes or its priority.
	RemoveProtectedFailedPods bool `json:"removeProtectedFailedPods" harmless:"true"`
	// MigrationLimits are Koordinator's caps and rates.
	MigrationLimits MigrationLimits `json:"migrationLimits"`
}

// evictorSwitches are the arguments that DefaultEvictor and MigrationController share.
type evictorSwitches struct {
	Scope
	// NodeFit is always in effect, since every move is predicted.
	NodeFit bool `json:"nodeFit" harmless:"true"`
	// NodeSelector must match a node that the pod fits on.
	NodeSelector Selector `json:"nodeSelector" of:"nodes" form:"string"`
	// PriorityThreshold protects pods at or above a priority.
	PriorityThreshold PriorityThreshold `json:"priorityThreshold"`
	// EvictionPolicy is how a pod is made to leave; by default Eviction.
	EvictionPolicy EvictionPolicy `json:"evictionPolicy" enum:"Eviction,Delete,SoftEviction"`
	// EvictLocalStoragePods is the old way to lift PodsWithLocalStorage.
	EvictLocalStoragePods bool `json:"evictLocalStoragePods" harmless:"true"`
	// EvictSystemCriticalPods is the old way to lift SystemCriticalPods.
	EvictSystemCriticalPods bool `json:"evictSystemCriticalPods" harmless:"true"`
	// EvictFailedBarePods is the old way to lift FailedBarePods.
	EvictFailedBarePods bool `json:"evictFailedBarePods" harmless:"true"`
	// IgnorePvcPods is the old way to add PodsWithPVC.
	IgnorePvcPods bool `json:"ignorePvcPods"`
}

type protectionsSpec struct {
	// DefaultDisabled lifts protections that are on by default.
	DefaultDisabled []string `json:"defaultDisabled" harmless:"true" enum:"PodsWithLocalStorage,PodsWithEmptyDir,PodsWithHostPath,PodsWithNodeFiles,DaemonSetPods,SystemCriticalPods,FailedBarePods,BarePods"`
	// ExtraEnabled adds protections that are off by default.
	ExtraEnabled []string `json:"extraEnabled" enum:"PodsWithPVC,PodsWithPVCUnlessEnabled,PodsWithoutPDB,PodsWithResourceClaims,StorageEnginePods"`
	// Config narrows a protection.
	Config struct {
		PodsWithPVC struct {
			// ProtectedStorageClasses narrows PodsWithPVC to claims of these classes.
			ProtectedStorageClasses []storageClassSpec `json:"protectedStorageClasses"`
		} `json:"PodsWithPVC"`
	} `json:"config"`
}

type storageClassSpec struct {
	Name string `json:"name"`
}

// byDefault returns the protections that are on unless lifted, by their names in a policy.
func (p *Protections) byDefault() map[string]*bool {
	return map[string]*bool{
		"PodsWithEmptyDir": &p.EmptyDir, "PodsWithHostPath": &p.HostPath, "PodsWithNodeFiles": &p.NodeFiles, "DaemonSetPods": &p.DaemonSetPods,
		"SystemCriticalPods": &p.SystemCriticalPods, "FailedBarePods": &p.FailedBarePods, "BarePods": &p.BarePods,
	}
}

// extra returns the protections that are off unless added.
func (p *Protections) extra() map[string]*bool {
	return map[string]*bool{
		"PodsWithPVC": &p.PodsWithPVC, "PodsWithPVCUnlessEnabled": &p.PodsWithPVCUnlessEnabled,
		"PodsWithoutPDB": &p.PodsWithoutPDB, "PodsWithResourceClaims": &p.PodsWithResourceClaims, "StorageEnginePods": &p.StorageEnginePods,
	}
}

func (s *evictorSwitches) evictor() Evictor {
	return Evictor{
		Scope: s.Scope, TargetNodes: s.NodeSelector, NodeFit: s.NodeFit, PriorityThreshold: s.PriorityThreshold,
		EvictionPolicy: cmp.Or(s.EvictionPolicy, Eviction),
		Protect: Protections{
			EmptyDir: !s.EvictLocalStoragePods, HostPath: !s.EvictLocalStoragePods, NodeFiles: true, DaemonSetPods: true,
			SystemCriticalPods: !s.EvictSystemCriticalPods, BarePods: true, FailedBarePods: !s.EvictFailedBarePods,
			PodsWithPVC: s.IgnorePvcPods,
		},
	}
}

func (s *evictorSwitches) check(r *Report, protect Protections) {
	switch t := s.PriorityThreshold; {
	case t.Value != nil && t.Name != "":
		r.Refuse("priorityThreshold", "the priority threshold has both a value and a class name", "keep one of them")
	case t.Value != nil && *t.Value > systemCriticalPriority:
		r.Refuse("priorityThreshold.value", "the priority threshold is above 2000000000", "lower it; to move system-critical pods, lift SystemCriticalPods")
	case t != (PriorityThreshold{}) && !protect.SystemCriticalPods:
		r.Warn("priorityThreshold", "the priority threshold still applies, although other tools drop it once system-critical pods may be evicted", "remove the threshold to move pods of any priority")
	}
	if s.EvictionPolicy == Delete {
		r.Differs("evictionPolicy: Delete bypasses PodDisruptionBudgets, but not reseat's own limit per workload.")
	}
}

func (a *evictorArgs) evictor() Evictor {
	e := a.evictorSwitches.evictor()
	e.NamespaceSelector, e.MinPodAge, e.Migration = a.NamespaceLabelSelector, a.MinPodAge, a.MigrationLimits.normalised()
	e.NoEvictionMandatory = a.NoEvictionPolicy == "Mandatory"
	e.NodeFiles, e.SpreadCriticalPods, e.RemoveProtectedFailedPods = a.NodeFiles, a.SpreadCriticalPods, a.RemoveProtectedFailedPods
	if a.MinReplicas > 1 {
		e.MinReplicas = a.MinReplicas
	}
	p := &e.Protect
	p.DaemonSetPods, p.PodsWithoutPDB = !a.EvictDaemonSetPods, a.IgnorePodsWithoutPDB
	if slices.Contains(a.PodProtections.DefaultDisabled, "PodsWithLocalStorage") {
		p.EmptyDir, p.HostPath = false, false
	}
	for name, on := range p.byDefault() {
		*on = *on && !slices.Contains(a.PodProtections.DefaultDisabled, name)
	}
	for name, on := range p.extra() {
		*on = *on || slices.Contains(a.PodProtections.ExtraEnabled, name)
	}
	for _, class := range a.PodProtections.Config.PodsWithPVC.ProtectedStorageClasses {
		p.PodsWithPVC, p.StorageClasses = true, append(p.StorageClasses, class.Name)
	}
	slices.Sort(p.StorageClasses)
	p.StorageClasses = slices.Compact(p.StorageClasses)
	return e
}

// Check implements Args.
func (a *evictorArgs) Check(r *Report) {
	const classes = "podProtections.config.PodsWithPVC.protectedStorageClasses"
	protect, spec := a.evictor().Protect, &a.PodProtections
	a.check(r, protect)
	switches := a.EvictLocalStoragePods || a.EvictDaemonSetPods || a.EvictSystemCriticalPods || a.EvictFailedBarePods || a.IgnorePvcPods || a.IgnorePodsWithoutPDB
	if switches && len(spec.DefaultDisabled)+len(spec.ExtraEnabled) > 0 {
		r.Warn("podProtections", "podProtections is mixed with the older switches, and both apply", "run reseat convert to write them as one")
	}
	if slices.Contains(protect.StorageClasses, "") {
		r.Refuse(classes, "a protected storage class has no name", "write each like {name: local-path}")
	} else if len(protect.StorageClasses) > 0 && !a.IgnorePvcPods && !slices.Contains(spec.ExtraEnabled, "PodsWithPVC") {
		r.Warn(classes, "storage classes are listed without PodsWithPVC, and reseat protects them all the same", "add PodsWithPVC to podProtections.extraEnabled")
	}
	if i := slices.IndexFunc(a.NodeFiles, func(file string) bool { return !path.IsAbs(file) || path.Clean(file) == "/" }); i >= 0 {
		r.Refuse("nodeFiles", "nodeFiles has "+quote(a.NodeFiles[i])+", which is not a path below /", "write each like /etc/machine-id")
	}
	if protect.PodsWithoutPDB {
		r.Differs("PodsWithoutPDB protects only pods that no PodDisruptionBudget selects. Upstream 0.35 and later holds every pod, so expect new evictions.")
	}
	if a.MinReplicas > 1 {
		r.Differs("minReplicas does not count pods that have finished or are terminating.")
	}
	a.MigrationLimits.check(r, "migrationLimits.")
}

// readEvictor reads the arguments of DefaultEvictor.
func (l *loader) readEvictor(n *node) Evictor {
	var args evictorArgs
	if n != nil {
		l.decodeInto(&args, n, place{name: "the args of " + defaultEvictor})
		l.check(&args, n, defaultEvictor, l.policy)
	}
	return args.evictor()
}
