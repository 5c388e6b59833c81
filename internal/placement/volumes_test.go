package placement

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/ptr"

	"reseat.dev/reseat/internal/cluster"
	ct "reseat.dev/reseat/internal/cluster/clustertest"
)

const csi = "disk.example.com"

type pv = corev1.PersistentVolume

var once = []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce}

func volume(name string, edits ...func(*pv)) *cluster.PersistentVolume {
	v := &pv{
		ObjectMeta: metav1.ObjectMeta{Name: name},
		Spec: corev1.PersistentVolumeSpec{
			StorageClassName: "fast", AccessModes: once, Capacity: corev1.ResourceList{corev1.ResourceStorage: resource.MustParse("10")},
			PersistentVolumeSource: corev1.PersistentVolumeSource{CSI: &corev1.CSIPersistentVolumeSource{Driver: csi, VolumeHandle: name}},
		},
		Status: corev1.PersistentVolumeStatus{Phase: corev1.VolumeAvailable},
	}
	for _, edit := range edits {
		edit(v)
	}
	return cluster.ShrinkPersistentVolume(v)
}

func reaching(key, value string) func(*pv) {
	return func(v *pv) {
		v.Spec.NodeAffinity = &corev1.VolumeNodeAffinity{Required: &corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{{
			MatchExpressions: []corev1.NodeSelectorRequirement{{Key: key, Operator: corev1.NodeSelectorOpIn, Values: []string{value}}},
		}}}}
	}
}

func labelled(key, value string) func(*pv) {
	return func(v *pv) { v.Labels = map[string]string{key: value} }
}

func claim(name string, edit func(*cluster.Claim)) ct.Objects {
	c := &cluster.Claim{Namespace: ct.Namespace, Name: name, StorageClass: "fast", AccessModes: once, Size: 10}
	if edit != nil {
		edit(c)
	}
	return ct.Objects{c}
}

// bound is a claim and its volume, pv-NAME.
func bound(name string, mode corev1.PersistentVolumeAccessMode, edits ...func(*pv)) ct.Objects {
	return append(claim(name, func(c *cluster.Claim) {
		c.Bound, c.Volume, c.AccessModes = true, "pv-"+name, []corev1.PersistentVolumeAccessMode{mode}
	}), volume("pv-"+name, edits...))
}

func data(edits ...func(*pv)) ct.Objects { return bound("data", corev1.ReadWriteOnce, edits...) }

// class is the default class, named fast, which waits for a pod.
func class(provisioner string, zones ...string) ct.Objects {
	c := &storagev1.StorageClass{
		ObjectMeta:  metav1.ObjectMeta{Name: "fast", Annotations: map[string]string{"storageclass.kubernetes.io/is-default-class": "true"}},
		Provisioner: provisioner, VolumeBindingMode: ptr.To(storagev1.VolumeBindingWaitForFirstConsumer),
	}
	if zones != nil {
		c.AllowedTopologies = []corev1.TopologySelectorTerm{{MatchLabelExpressions: []corev1.TopologySelectorLabelRequirement{{Key: zone, Values: zones}}}}
	}
	return ct.Objects{cluster.ShrinkStorageClass(c)}
}

func attaches(node, driver string, limit int) ct.Objects {
	return ct.Objects{&cluster.CSINode{Node: node, Limits: map[string]int{driver: limit}}}
}

func scratch(name string) ct.PodBuilder {
	return ghost(name).Volume(corev1.VolumeSource{Ephemeral: &corev1.EphemeralVolumeSource{VolumeClaimTemplate: &corev1.PersistentVolumeClaimTemplate{}}})
}

func TestVolumeBinding(t *testing.T) {
	db, waiting, manual := ghost("db").Claim("data"), claim("data", nil), class("kubernetes.io/no-provisioner")
	immediate := ct.Objects{&cluster.StorageClass{Name: "fast", Driver: csi, Default: true}}
	onB1 := ct.Objects{volume("local", reaching(hostname, "b1"))}
	pool := func(size int64) ct.Objects {
		return ct.Objects{
			&cluster.CSIDriver{Name: csi, ReportsCapacity: true},
			&cluster.StorageCapacity{Name: "pool", StorageClass: "fast", Largest: size, Nodes: labels.Set{zone: "b"}.AsSelector()},
		}
	}
	const unbindable = "NoRoom: didn't find available persistent volumes to bind (claim "
	checkLandings(t, map[string]landing{
		"a volume's zone":           {cluster: parts{zoned, data(reaching(zone, "a"))}, pod: db, want: "a1 a2"},
		"a volume out of reach":     {cluster: parts{zoned, data(reaching(zone, "c"))}, pod: db, want: "NoRoom: node affinity (volume pv-data of claim data)"},
		"zones in an old label":     {cluster: parts{zoned, ct.Node("z"), data(labelled(corev1.LabelFailureDomainBetaZone, "b__c"))}, pod: db, want: "b1 z"},
		"a labelled zone is gone":   {cluster: parts{zoned, data(labelled(zone, "c"))}, pod: db, want: "NoRoom: no available volume zone (volume pv-data"},
		"a missing claim":           {cluster: parts{zoned}, pod: db, want: `NoRoom: "data" not found`},
		"a missing volume":          {cluster: parts{zoned, data()[:1]}, pod: db, want: `NoRoom: "pv-data" not found`},
		"a lost claim":              {cluster: parts{zoned, claim("data", func(c *cluster.Claim) { c.Lost = true })}, pod: db, want: "NoRoom: non-existent"},
		"a claim being deleted":     {cluster: parts{zoned, claim("data", func(c *cluster.Claim) { c.Deleting = true })}, pod: db, want: "NoRoom: being deleted"},
		"an unbound claim":          {cluster: parts{zoned, waiting, immediate}, pod: db, want: "NoRoom: unbound immediate"},
		"where a class provisions":  {cluster: parts{zoned, waiting, class(csi, "b")}, pod: db, want: "b1"},
		"where it has capacity":     {cluster: parts{zoned, waiting, class(csi), pool(10)}, pod: db, want: "b1"},
		"too little capacity":       {cluster: parts{zoned, waiting, class(csi), pool(9)}, pod: db, want: "NoRoom: enough free storage"},
		"a node already selected":   {cluster: parts{zoned, class(csi), claim("data", func(c *cluster.Claim) { c.SelectedNode = "a2" })}, pod: db, want: "a2"},
		"a free local volume":       {cluster: parts{zoned, waiting, manual, onB1}, pod: db, want: "b1"},
		"one that is too small":     {cluster: parts{zoned, manual, onB1, claim("data", func(c *cluster.Claim) { c.Size = 11 })}, pod: db, want: unbindable},
		"one with other attributes": {cluster: parts{zoned, manual, onB1, claim("data", func(c *cluster.Claim) { c.AttributesClass = "gold" })}, pod: db, want: unbindable},
		"one volume for two claims": {cluster: parts{zoned, waiting, claim("logs", nil), manual, onB1}, pod: ghost("db").Claim("data").Claim("logs"), want: unbindable},
		"a promised volume comes first": {pod: db, want: "a1", cluster: parts{zoned, waiting, manual, onB1, ct.Objects{
			volume("promised", reaching(hostname, "a1"), func(v *pv) { v.Spec.ClaimRef = &corev1.ObjectReference{Namespace: ct.Namespace, Name: "data"} }),
		}}},
		"an ephemeral volume takes the default class": {cluster: parts{zoned, class(csi, "b")}, pod: scratch("web"), want: "b1"},
		"made at once, it could be anywhere":          {cluster: parts{zoned, immediate}, pod: scratch("web"), want: "Unpredictable: ephemeral volume v0"},
	})
}

func TestScoringByStorageCapacityLimitsOnlyThePodsThatItTouches(t *testing.T) {
	nodes, db := parts{ct.Nodes("a", "b"), load("b", 50)}, ct.Pod("db").Claim("data")
	with := func(more ...ct.Part) parts { return append(more, nodes...) }
	reported := with(claim("data", nil), class(csi), ct.Objects{
		&cluster.CSIDriver{Name: csi, ReportsCapacity: true},
		&cluster.StorageCapacity{Name: "pool", StorageClass: "fast", Largest: 10, Nodes: labels.Everything()},
	})
	shape := argsOf("VolumeBinding", "shape: [{utilization: 0, score: 10}, {utilization: 100, score: 0}]")
	checkLandings(t, map[string]landing{
		"a pod with no claim":           {cluster: nodes, config: shape, minor: 37, pod: ct.Pod("web"), want: "a"},
		"a bound claim":                 {cluster: with(data()), minor: 37, pod: db, want: "a"},
		"storage of unknown capacity":   {cluster: with(claim("data", nil), class(csi)), minor: 37, pod: db, want: "a"},
		"storage of known capacity":     {cluster: reported, minor: 37, pod: db, want: "a b"},
		"a volume to choose":            {cluster: with(claim("data", nil), class(csi), ct.Objects{volume("free")}), minor: 37, pod: db, want: "a b"},
		"before 1.37 it is off":         {cluster: reported, minor: 36, pod: db, want: "a"},
		"unless a shape is given":       {cluster: reported, config: shape, pod: db, want: "a b"},
		"and its score can be disabled": {cluster: reported, config: pluginsOf("score: {disabled: [{name: VolumeBinding}]}"), minor: 37, pod: db, want: "a"},
	})
}

func TestUnreadableStorage(t *testing.T) {
	cases := map[string]landing{}
	everything := parts{
		ct.Node("a"), claim("data", nil), class(csi), attaches("a", csi, 5), ct.Objects{&cluster.CSIDriver{Name: csi, ReportsCapacity: true}},
	}
	for _, kind := range []cluster.Kind{
		cluster.KindClaim, cluster.KindPersistentVolume, cluster.KindStorageClass, cluster.KindCSINode,
		cluster.KindCSIDriver, cluster.KindStorageCapacity, cluster.KindVolumeAttachment,
	} {
		hidden := []cluster.Kind{kind}
		cases[string(kind)] = landing{cluster: everything, unreadable: hidden, pod: ghost("db").Claim("data"), want: "Unpredictable: read " + string(kind) + " objects"}
		cases[string(kind)+" is nothing to a pod without volumes"] = landing{cluster: everything, unreadable: hidden, pod: ghost("web"), want: "a"}
	}
	checkLandings(t, cases)
}

func TestVolumeLimitsAndConflicts(t *testing.T) {
	db := ghost("db").Claim("data")
	one := func(more ...ct.Part) parts {
		return append(parts{ct.Node("a"), attaches("a", csi, 1), data(), bound("logs", corev1.ReadWriteOnce), class(csi)}, more...)
	}
	leftover := ct.Objects{&cluster.VolumeAttachment{Name: "x", Node: "a", Driver: csi, Volume: "pv-logs"}}
	disk := func(name string, readOnly bool) ct.PodBuilder {
		return ghost(name).On("a").Volume(corev1.VolumeSource{GCEPersistentDisk: &corev1.GCEPersistentDiskVolumeSource{PDName: "d", ReadOnly: readOnly}})
	}
	ebs := func(name string) ct.PodBuilder {
		return ghost(name).On("a").Volume(corev1.VolumeSource{AWSElasticBlockStore: &corev1.AWSElasticBlockStoreVolumeSource{VolumeID: name}})
	}
	const full = "NoRoom: exceed max volume count"
	checkLandings(t, map[string]landing{
		"the last slot":                    {cluster: one(), pod: db, want: "a"},
		"is taken":                         {cluster: one(ghost("x").Claim("logs").On("a")), pod: db, want: full},
		"by an ephemeral volume":           {cluster: one(scratch("x").On("a")), pod: db, want: full},
		"by a volume still attached":       {cluster: one(leftover), pod: db, want: full},
		"which was overlooked before 1.32": {cluster: one(leftover), pod: db, minor: 31, want: "a"},
		"a shared volume counts once":      {cluster: one(db.Copy("x").On("a")), pod: db, want: "a"},
		"an inline Azure disk counts": {cluster: parts{ct.Node("a"), attaches("a", "disk.csi.azure.com", 0)}, want: full,
			pod: ghost("db").Volume(corev1.VolumeSource{AzureDisk: &corev1.AzureDiskVolumeSource{DataDiskURI: "x"}})},
		"in-tree disks count against CSI":   {cluster: parts{ct.Node("a"), attaches("a", "ebs.csi.aws.com", 1), ebs("x")}, pod: ebs("y"), want: full},
		"an inline disk has one writer":     {cluster: parts{ct.Node("a"), disk("x", true)}, pod: disk("y", false), want: "NoRoom: no available disk"},
		"and any number of readers":         {cluster: parts{ct.Node("a"), disk("x", true)}, pod: disk("y", true), want: "a"},
		"ReadWriteOncePod bars every node":  {cluster: parts{zoned, bound("data", corev1.ReadWriteOncePod), db.Copy("x").On("a1").Terminating()}, pod: db, want: "NoRoom: (claim data)"},
		"ReadWriteOnce is not even checked": {cluster: parts{zoned, data(), db.Copy("x").On("a1")}, pod: db, want: "a1 a2 b1"},
	})
}

func TestPinned(t *testing.T) {
	db := ghost("db").Claim("data").On("a")
	directory := corev1.VolumeSource{HostPath: &corev1.HostPathVolumeSource{Path: "/data"}}
	hostPath := func(v *pv) { v.Spec.CSI, v.Spec.HostPath = nil, directory.HostPath }
	for name, tc := range map[string]landing{
		"a bare hostPath":                     {pod: ghost("db").On("a").Volume(directory), want: "VolumeBound: /data"},
		"one with a selector":                 {pod: ghost("db").On("a").Volume(directory).Selects("has", "data")},
		"one on any Linux node":               {pod: ghost("db").On("a").Volume(directory).Selects(corev1.LabelOSStable, "linux"), want: "VolumeBound: /data"},
		"a claim's, whatever the pod selects": {cluster: parts{data(hostPath)}, pod: db.Copy("db").Selects("pool", "a"), want: "VolumeBound: pv-data"},
		"a hostPath behind a claim":           {cluster: parts{data(hostPath)}, pod: db, want: "VolumeBound: pv-data"},
		"one that the scheduler can see":      {cluster: parts{data(hostPath, reaching(hostname, "a"))}, pod: db},
		"a claim of its own":                  {cluster: parts{data()}, pod: db},
		"a claim that a neighbour uses":       {cluster: parts{data(), db.Copy("backup")}, pod: db, want: "VolumeBound: claim data is ReadWriteOnce, and pod backup"},
		"a neighbour that is leaving":         {cluster: parts{data(), db.Copy("backup").Terminating()}, pod: db},
		"a claim that many nodes can use":     {cluster: parts{bound("data", corev1.ReadWriteMany), db.Copy("backup")}, pod: db},
	} {
		t.Run(name, func(t *testing.T) {
			tc.cluster = append(tc.cluster, ct.Node("a"), tc.pod)
			checkHold(t, tc.predictor(t).LeavesDataBehind(tc.pod.Shrunk()), tc.want)
		})
	}
}

func TestUnsafe(t *testing.T) {
	a, web, db := ct.Node("a"), ghost("web"), ghost("db").Claim("data")
	secrets := ghost("web").Volume(corev1.VolumeSource{CSI: &corev1.CSIVolumeSource{Driver: "secrets"}})
	for name, tc := range map[string]landing{
		"an ordinary node":               {cluster: parts{a}, pod: web},
		"a node that is down":            {cluster: parts{ct.Node("a").DownSince(ct.Now)}, pod: web, want: "UnsafeNode: not Ready"},
		"one that only reads Ready":      {cluster: parts{a, ct.Objects{&cluster.ExpiredLease{Node: "a"}}}, pod: web, want: "UnsafeNode: Lease"},
		"a virtual kubelet":              {cluster: parts{ct.Node("a").Label("type", "virtual-kubelet")}, pod: web, want: "UnsafeNode: virtual"},
		"Fargate":                        {cluster: parts{ct.Node("a").Label("eks.amazonaws.com/compute-type", "fargate")}, pod: web, want: "UnsafeNode: virtual"},
		"the volume's driver runs":       {cluster: parts{a, data(), attaches("a", csi, cluster.NoLimit)}, pod: db},
		"only another driver does":       {cluster: parts{a, data(), attaches("a", "other", 5)}, pod: db, want: "UnsafeNode: lacks the CSI driver " + csi},
		"an inline volume's driver":      {cluster: parts{a}, pod: secrets, want: "UnsafeNode: driver secrets"},
		"drivers can't be seen":          {cluster: parts{a}, unreadable: []cluster.Kind{cluster.KindCSINode}, pod: secrets, want: "Unpredictable: CSINode"},
		"a provisioner that isn't CSI":   {cluster: parts{a, class("rancher.io/local-path")}, pod: scratch("web")},
		"a CSI provisioner's own driver": {cluster: parts{a, class(csi), ct.Objects{&cluster.CSIDriver{Name: csi}}}, pod: scratch("web"), want: "UnsafeNode: " + csi},
	} {
		t.Run(name, func(t *testing.T) {
			p := tc.predictor(t)
			checkHold(t, p.Unsafe(tc.pod.Shrunk().PodClass, p.cycle.cluster.Node("a")), tc.want)
		})
	}
}
