package policy

import (
	"cmp"
	"fmt"
	"slices"
	"time"
)

// koordinatorOnly lists Koordinator's plugins that reseat lacks, with what comes nearest.
var koordinatorOnly = map[string]string{
	"FragmentationAware": "remove it; Rebalance evens out the larger of each node's CPU and memory shares",
	"ScaleDownBinPack":   "remove it; HighNodeUtilization empties under-used nodes",
}

const koordinatorJobTTL = 5 * time.Minute

// migrationArgs are the arguments of Koordinator's MigrationController.
type migrationArgs struct {
	evictorSwitches
	EvictAllBarePods bool `json:"evictAllBarePods" harmless:"true"`
	DryRun           bool `json:"dryRun"`

	MaxGlobally               int            `json:"maxMigratingGlobally"`
	MaxPerNode                int            `json:"maxMigratingPerNode"`
	MaxPerNamespace           int            `json:"maxMigratingPerNamespace"`
	MaxPerWorkload            Replicas       `json:"maxMigratingPerWorkload"`
	MaxUnavailable            Replicas       `json:"maxUnavailablePerWorkload"`
	SkipCheckExpectedReplicas bool           `json:"skipCheckExpectedReplicas" harmless:"true"`
	EvictQPS                  float64        `json:"evictQPS"`
	EvictBurst                int            `json:"evictBurst" min:"1"`
	ObjectLimiters            ObjectLimiters `json:"objectLimiters"`
	SkipEvictionGates         []string       `json:"skipEvictionGates" harmless:"true" enum:"MaxMigratingGlobally,MaxMigratingPerNode,MaxMigratingPerNamespace,MaxMigratingPerWorkload,MaxUnavailablePerWorkload,ExpectedReplicas,PVC,BarePods,LocalStorage,SystemCritical,PriorityThreshold,LabelSelector,Namespaces,NodeFit"`

	DefaultJobMode       string        `json:"defaultJobMode" enum:"ReservationFirst,EvictDirectly"`
	DefaultJobTTL        time.Duration `json:"defaultJobTTL" harmless:"true"`
	DefaultDeleteOptions *node         `json:"defaultDeleteOptions"`

	SchedulerNames          *node `json:"schedulerNames" harmless:"true"`
	ArbitrationArgs         *node `json:"arbitrationArgs" harmless:"true"`
	MaxConcurrentReconciles *node `json:"maxConcurrentReconciles" harmless:"true"`
}

func (l *loader) readKoordinator(root *node) {
	for _, n := range root.entries() {
		if n.key == "deschedulingInterval" {
			n.key = "limitWindow"
		}
	}
	doc := l.readDocument(root)
	if doc.Strategies != nil {
		l.refuse(doc.Strategies, "strategies is not a key of "+koordinatorKind, "enable them in a profile, or set kind: "+policyKind)
	}
	l.readProfiles(doc.Profiles, root.get("profiles"))
	l.differs("No PodMigrationJob or Reservation is made or read: with --pin a placeholder pod holds the room. A move is in flight until its replacement is Ready.")
}

// readEvictors gives a profile the one evictor that does what its evict and filter plugins do together.
func (l *loader) readEvictors(profile *Profile, plugins *pluginsSpec, configs map[string]pluginConfig, at *node) {
	evicts, used := defaultEvictor, map[string]bool{}
	if l.policy.Format == Koordinator {
		names := koordinatorPlugins(plugins.Evict)
		if len(names) != 1 {
			where, _ := at.find("plugins.evict")
			l.refuse(where, fmt.Sprintf("the profile has %d evict plugins, and needs exactly one", len(names)), `enable one under plugins.evict, with disabled: [{name: "*"}]`)
			names = []string{migrationController}
		}
		evicts = names[0]
		for _, name := range koordinatorPlugins(plugins.Filter) {
			used[name] = true
		}
	} else if _, configured := configs[migrationController]; configured || slices.ContainsFunc(plugins.Evict.Enabled, refersTo(migrationController)) {
		l.refuse(cmp.Or(configs[migrationController].Name.at, at), migrationController+" is Koordinator's evictor, and this is a "+policyKind,
			"set kind: "+koordinatorKind+", or use the migrationLimits of "+defaultEvictor)
	}
	used[evicts] = true

	read := map[string]Evictor{}
	for _, name := range []string{defaultEvictor, migrationController} {
		config, configured := configs[name]
		switch {
		case used[name] && name == migrationController:
			read[name] = l.readMigrationController(profile, cmp.Or(config.Args, newMap("", at.line)))
		case used[name]:
			read[name] = l.readEvictor(config.Args)
		case configured && l.policy.Format == Koordinator:
			l.warn(config.Name.at, name+" is configured but not enabled, so its settings do not apply", "list it under plugins.filter.enabled, or remove the entry")
		}
	}
	profile.Evictor = read[evicts]
	delete(read, evicts)
	for _, filter := range read {
		if conflict := profile.Evictor.narrow(&filter); conflict != "" {
			l.refuse(at, "both evictors set "+conflict+", in ways that cannot be combined", "set it on one of them")
		}
	}
}

// koordinatorPlugins applies a set to its default, which is MigrationController.
func koordinatorPlugins(set pluginSet) []string {
	var names []string
	if !slices.ContainsFunc(set.Disabled, refersTo("*")) && !slices.ContainsFunc(set.Disabled, refersTo(migrationController)) {
		names = append(names, migrationController)
	}
	for _, ref := range set.Enabled {
		if isEvictor(ref.name) && !slices.Contains(names, ref.name) {
			names = append(names, ref.name)
		}
	}
	return names
}

func (l *loader) readMigrationController(profile *Profile, n *node) Evictor {
	auto := Replicas{unit: autoReplicas}
	args := migrationArgs{MaxPerNode: 2, MaxPerWorkload: auto, MaxUnavailable: auto, EvictQPS: 10, EvictBurst: 1, DefaultJobTTL: koordinatorJobTTL}
	if len(n.get("objectLimiters").entries()) == 0 { // a map with entries replaces the default
		args.ObjectLimiters.Workload.Duration = 5 * time.Minute
	}
	l.decodeInto(&args, n, place{name: "the args of " + migrationController})
	l.check(&args, n, migrationController, l.policy)
	profile.DryRun = profile.DryRun || args.DryRun
	l.readDeleteOptions(args.DefaultDeleteOptions, profile)
	return args.evictor()
}

func (l *loader) readDeleteOptions(n *node, profile *Profile) {
	var options struct {
		GracePeriodSeconds *int64   `json:"gracePeriodSeconds"`
		DryRun             []string `json:"dryRun" enum:"All"`
	}
	for _, key := range []string{"apiVersion", "kind", "propagationPolicy", "orphanDependents"} {
		if ignored := n.take(key); !ignored.is(nullNode) {
			l.warn(ignored, "defaultDeleteOptions."+key+" is ignored", "remove it")
		}
	}
	l.decodeInto(&options, n, place{name: "defaultDeleteOptions"})
	profile.DryRun = profile.DryRun || len(options.DryRun) > 0
	switch grace, inForce := options.GracePeriodSeconds, l.policy.GracePeriodSeconds; {
	case grace == nil:
	case inForce != nil && *inForce != *grace:
		l.refuse(n, "gracePeriodSeconds differs from the one set before, and reseat has one for all profiles", "use the same value")
	default:
		l.policy.GracePeriodSeconds = grace
	}
}

func (a *migrationArgs) evictor() Evictor {
	e := a.evictorSwitches.evictor()
	limiters := a.ObjectLimiters
	limiters.Workload.MaxMigrating = cmp.Or(limiters.Workload.MaxMigrating, a.MaxPerWorkload)
	m := MigrationLimits{
		MaxGlobally: a.MaxGlobally, MaxPerNode: a.MaxPerNode, MaxPerNamespace: a.MaxPerNamespace,
		MaxPerWorkload: a.MaxPerWorkload, MaxUnavailable: a.MaxUnavailable, CheckExpectedReplicas: !a.SkipCheckExpectedReplicas,
		EvictQPS: a.EvictQPS, EvictBurst: a.EvictBurst, ObjectLimiters: limiters, ReservationFirst: a.DefaultJobMode != "EvictDirectly",
	}
	skipBarePods := func() { e.Protect.BarePods, e.Protect.FailedBarePods = false, false }
	if a.EvictAllBarePods {
		skipBarePods()
	}
	for gate, skip := range map[string]func(){
		"MaxMigratingGlobally":      func() { m.MaxGlobally = 0 },
		"MaxMigratingPerNode":       func() { m.MaxPerNode = 0 },
		"MaxMigratingPerNamespace":  func() { m.MaxPerNamespace = 0 },
		"MaxMigratingPerWorkload":   func() { m.MaxPerWorkload = Replicas{} },
		"MaxUnavailablePerWorkload": func() { m.MaxUnavailable = Replicas{} },
		"ExpectedReplicas":          func() { m.CheckExpectedReplicas = false },
		"PVC":                       func() { e.Protect.PodsWithPVC = false },
		"BarePods":                  skipBarePods,
		"LocalStorage":              func() { e.Protect.EmptyDir, e.Protect.HostPath = false, false },
		"SystemCritical":            func() { e.Protect.SystemCriticalPods = false },
		"PriorityThreshold":         func() { e.PriorityThreshold = PriorityThreshold{} },
		"LabelSelector":             func() { e.LabelSelector = Selector{} },
		"Namespaces":                func() { e.Namespaces = Namespaces{} },
		"NodeFit":                   func() { e.NodeFit, e.TargetNodes = false, Selector{} },
	} {
		if slices.Contains(a.SkipEvictionGates, gate) {
			skip()
		}
	}
	e.Migration = m.normalised()
	return e
}

// Check implements Args.
func (a *migrationArgs) Check(r *Report) {
	e := a.evictor()
	a.check(r, e.Protect)
	(&MigrationLimits{ObjectLimiters: a.ObjectLimiters}).check(r, "")
	if a.EvictQPS == 0 {
		r.Refuse("evictQPS", "evictQPS is 0", "use a rate above 0")
	}
	if a.DefaultJobMode != "EvictDirectly" {
		r.Warn("defaultJobMode", "in ReservationFirst mode, which is Koordinator's default, reseat reserves room only with --pin: without that flag it evicts once it predicts room",
			"pass --pin, or set defaultJobMode: EvictDirectly")
	}
	if a.DefaultJobTTL != koordinatorJobTTL {
		r.Warn("defaultJobTTL", "defaultJobTTL is ignored", "use --move-timeout")
	}
	if a.SchedulerNames != nil {
		r.Warn("schedulerNames", "schedulerNames is ignored: pods of every scheduler may move", "limit the pods with namespaces or labelSelector")
	}
	for _, n := range []*node{a.ArbitrationArgs, a.MaxConcurrentReconciles} {
		if n != nil {
			r.Warn(n.key, n.key+" is ignored: reseat has no queue of jobs", "remove it")
		}
	}
	if e.Migration.CheckExpectedReplicas {
		r.Differs("As in Koordinator, a workload stays if it has one replica, or as many as a per-workload cap. skipCheckExpectedReplicas: true lifts that.")
	}
	r.Differs("An unready pod does not count against its own maxUnavailablePerWorkload, and missing replicas do.")
	r.Differs("A pod's koordinator.sh/evict-policy label can ask for a gentler eviction than the policy's, never a harsher one.")
}

// narrow adds the restrictions of another evictor. It names a setting that cannot be combined, if there is one.
func (e *Evictor) narrow(other *Evictor) (conflict string) {
	theirs := other.Protect
	if theirs.PodsWithPVC && (!e.Protect.PodsWithPVC || len(theirs.StorageClasses) == 0) {
		e.Protect.StorageClasses = theirs.StorageClasses
	}
	for name, on := range e.Protect.byDefault() {
		*on = *on || *theirs.byDefault()[name]
	}
	for name, on := range e.Protect.extra() {
		*on = *on || *theirs.extra()[name]
	}
	e.LabelSelector = e.LabelSelector.and(other.LabelSelector.requirements...)
	e.NamespaceSelector = e.NamespaceSelector.and(other.NamespaceSelector.requirements...)
	e.TargetNodes = e.TargetNodes.and(other.TargetNodes.requirements...)
	e.MinReplicas, e.MinPodAge = max(e.MinReplicas, other.MinReplicas), max(e.MinPodAge, other.MinPodAge)
	e.NodeFit, e.NoEvictionMandatory = e.NodeFit || other.NodeFit, e.NoEvictionMandatory || other.NoEvictionMandatory

	switch mine, others := e.PriorityThreshold, other.PriorityThreshold; {
	case mine.Value != nil && others.Value != nil:
		e.PriorityThreshold.Value = new(min(*mine.Value, *others.Value))
	case !adopt(&e.PriorityThreshold, others):
		return "priorityThreshold"
	}
	if !adopt(&e.Migration, other.Migration) {
		return "the migration limits"
	}
	if len(e.Namespaces.Include)+len(e.Namespaces.Exclude) == 0 {
		e.Namespaces = other.Namespaces
	} else if len(other.Namespaces.Include)+len(other.Namespaces.Exclude) > 0 {
		return "namespaces"
	}
	for _, s := range []Selector{e.LabelSelector, e.NamespaceSelector, e.TargetNodes} {
		if key, _ := s.contradiction(); key != "" {
			return "a selector on " + key
		}
	}
	return ""
}

// adopt takes the other's value if only that one is set, and reports whether the two agree.
func adopt[T comparable](mine *T, other T) bool {
	var unset T
	*mine = cmp.Or(*mine, other)
	return other == unset || other == *mine
}
