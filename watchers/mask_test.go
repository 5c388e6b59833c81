package watchers

import (
	"reflect"
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/randfill"

	"reseat.dev/reseat/internal/cluster"
)

var (
	plainProtobuf  = (&server{}).codec().Serializer
	maskedProtobuf = &maskingSerializer{Serializer: plainProtobuf}
)

// filled returns an object of the kind that is filled at random.
func filled(k *kind, seed int64) runtime.Object {
	fill := randfill.NewWithSeed(seed).NilChance(0.3).NumElements(1, 2).Funcs(
		func(q *resource.Quantity, c randfill.Continue) {
			*q = *resource.NewQuantity(c.Int63n(99), resource.DecimalSI)
		},
		func(s *metav1.LabelSelector, _ randfill.Continue) { s.MatchLabels = map[string]string{"app": "web"} },
	)
	original := k.empty()
	fill.Fill(original)
	original.GetObjectKind().SetGroupVersionKind(kindOf(k.resource.Resource))
	return original
}

// decodeBothWays decodes a random object with and without the mask.
func decodeBothWays(k *kind, seed int64) (masked, whole runtime.Object) {
	data := must(runtime.Encode(plainProtobuf, filled(k, seed)))
	masked, whole = must(runtime.Decode(maskedProtobuf, data)), must(runtime.Decode(plainProtobuf, data))
	whole.GetObjectKind().SetGroupVersionKind(masked.GetObjectKind().GroupVersionKind())
	return masked, whole
}

// If this fails, a shrinker has begun to read a field that its row lists as unread.
func TestMasksDropNothingThatIsRead(t *testing.T) {
	for _, k := range slices.Concat(kinds, []*kind{nodeLeases}) {
		for seed := range int64(20) {
			masked, whole := decodeBothWays(k, seed)
			for _, entry := range must(meta.Accessor(masked)).GetManagedFields() {
				// Of a pod's, only the subresource is read.
				if k.name != cluster.KindPod || entry != (metav1.ManagedFieldsEntry{Subresource: entry.Subresource}) {
					t.Fatalf("%s: managedFields were decoded", k)
				}
			}
			got, _ := k.shrink(masked)
			if want, ok := k.shrink(whole); !ok || !reflect.DeepEqual(got, want) {
				t.Fatalf("%s shrink to\n%+v\nwith the mask, and without it to\n%+v", k, got, want)
			}
		}
	}
}

func TestAPodKeepsTheRareFieldsThatMatter(t *testing.T) {
	pinned, plain := metav1.NewFieldsV1(`{"f:spec":{"f:nodeName":{}}}`), metav1.NewFieldsV1(`{"f:status":{}}`)
	noExec := corev1.VolumeMount{Name: "data", BindMountOptions: []string{"noexec"}}
	original := &corev1.Pod{
		TypeMeta:   metav1.TypeMeta{APIVersion: "v1", Kind: "Pod"},
		ObjectMeta: metav1.ObjectMeta{ManagedFields: []metav1.ManagedFieldsEntry{{FieldsV1: pinned}, {Subresource: "resize", FieldsV1: plain}}},
		Spec:       corev1.PodSpec{Containers: []corev1.Container{{VolumeMounts: []corev1.VolumeMount{{Name: "token", ReadOnly: true}, noExec}}}},
	}
	got, _ := must(runtime.Decode(maskedProtobuf, must(runtime.Encode(plainProtobuf, original)))).(*corev1.Pod)
	if want := []metav1.ManagedFieldsEntry{{FieldsV1: pinned}, {Subresource: "resize"}}; !equality.Semantic.DeepEqual(got.ManagedFields, want) {
		t.Errorf("managedFields are %v, want %v", got.ManagedFields, want)
	}
	if mounts := got.Spec.Containers[0].VolumeMounts; !equality.Semantic.DeepEqual(mounts, []corev1.VolumeMount{noExec}) {
		t.Errorf("mounts are %v, want only the one with options", mounts)
	}
}

func TestPodsThatAreDecodedInTurnStayDistinct(t *testing.T) {
	decoder, pods := &maskingSerializer{Serializer: plainProtobuf}, &shrinker{kind: kinds[0]}
	var got []*cached
	var want []*cluster.Pod
	// Each three are replicas, and the last of them is of a later revision.
	for i := range int64(60) {
		pod, _ := filled(kinds[0], i/3).(*corev1.Pod)
		own, _ := filled(kinds[0], 100+i).(*corev1.Pod)
		pod.Name, pod.UID, pod.Annotations, pod.Spec.NodeName, pod.Status = own.Name, own.UID, own.Annotations, own.Spec.NodeName, own.Status
		if i%3 == 2 {
			pod.Labels = own.Labels
		}
		data := must(runtime.Encode(plainProtobuf, pod))
		shrunk, _ := must(pods.transform(must(runtime.Decode(decoder, data)))).(*cached)
		whole, _ := must(runtime.Decode(plainProtobuf, data)).(*corev1.Pod)
		got, want = append(got, shrunk), append(want, cluster.ShrinkPod(whole))
	}
	for i := range got {
		if !reflect.DeepEqual(got[i].Object, want[i]) {
			t.Fatalf("pod %d is\n%+v\nwant\n%+v", i, *got[i], *want[i])
		}
	}
}

func TestReplicasAreDecodedOnceThoughTheirTokensDiffer(t *testing.T) {
	var containers []*corev1.Container
	for _, name := range []string{"a", "b"} {
		data := must(runtime.Encode(plainProtobuf, replica(name)))
		pod, _ := must(runtime.Decode(maskedProtobuf, data)).(*corev1.Pod)
		containers = append(containers, &pod.Spec.Containers[0])
	}
	if containers[0] != containers[1] {
		t.Error("the second replica has containers of its own")
	}
}

func TestANodeLosesOnlyItsManagedFields(t *testing.T) {
	nodes := kinds[slices.IndexFunc(kinds, func(k *kind) bool { return k.resource.Resource == "nodes" })]
	for seed := range int64(20) {
		masked, whole := decodeBothWays(nodes, seed)
		must(meta.Accessor(whole)).SetManagedFields(nil)
		if !equality.Semantic.DeepEqual(masked, whole) {
			t.Fatalf("got\n%+v\nwant\n%+v", masked, whole)
		}
	}
}

func TestDamagedProtobufIsAnError(t *testing.T) {
	list := &corev1.PodList{Items: []corev1.Pod{*pod("a")}}
	encode := func(raw []byte) []byte {
		return must(runtime.Encode(plainProtobuf, &runtime.Unknown{TypeMeta: runtime.TypeMeta{APIVersion: "v1", Kind: "PodList"}, Raw: raw}))
	}
	raw := must(list.Marshal())
	for name, data := range map[string][]byte{
		"nothing": nil, "a web page": []byte("<html>"),
		"an envelope cut short": encode(raw)[:len(raw)], "an item cut short": encode(raw[:len(raw)-1]),
		"an envelope cut before its message": encode(raw)[:len("k8s\x00")+2+len("..v1..PodList")],
	} {
		if _, err := decodeList(data, &maskingDecoder{}, func(runtime.Object) error { return nil }); err == nil {
			t.Errorf("%s was taken for a list", name)
		}
	}
}
