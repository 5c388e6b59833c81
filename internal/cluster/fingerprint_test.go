package cluster

import (
	"fmt"
	"reflect"
	"runtime"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/randfill"
)

// telling are the strings that make a shrinker take another branch.
var telling = []string{"a", "Always", "DaemonSet", "DoNotSchedule", "Honor", "PodResizePending", "Infeasible"}

func randomPod(seed int64) *corev1.Pod {
	pod := &corev1.Pod{}
	randfill.NewWithSeed(seed).NilChance(0.15).NumElements(1, 2).Funcs(
		func(s *string, c randfill.Continue) { *s = telling[c.Intn(2)] },
		func(list *corev1.ResourceList, c randfill.Continue) {
			*list = corev1.ResourceList{}
			for _, name := range []corev1.ResourceName{corev1.ResourceCPU, corev1.ResourceMemory}[:c.Intn(3)] {
				(*list)[name] = *resource.NewQuantity(1+c.Int63n(2), resource.DecimalSI)
			}
		},
		func(s *metav1.LabelSelector, _ randfill.Continue) { s.MatchLabels = map[string]string{"a": "a"} },
		func(source *corev1.VolumeSource, c randfill.Continue) {
			fields := reflect.ValueOf(source).Elem() // a volume has one source
			c.Fill(fields.Field(c.Intn(fields.NumField())).Addr().Interface())
		},
		func(condition *corev1.PodCondition, c randfill.Continue) {
			condition.Type, condition.Reason = corev1.PodResizePending, []string{corev1.PodReasonInfeasible, "Deferred"}[c.Intn(2)]
		},
	).Fill(pod)
	pod.Annotations = map[string]string{MarkEnabled: "a", corev1.MirrorPodAnnotationKey: "a"}
	// Names are unique, and statuses go by them.
	for prefix, containers := range map[string][]corev1.Container{"init": pod.Spec.InitContainers, "main": pod.Spec.Containers} {
		statuses := map[string][]corev1.ContainerStatus{"init": pod.Status.InitContainerStatuses, "main": pod.Status.ContainerStatuses}[prefix]
		for i := range containers {
			if containers[i].Name = fmt.Sprint(prefix, i); i < len(statuses) {
				statuses[i].Name = containers[i].Name
			}
		}
	}
	return pod
}

// mutate makes every small change to a value in turn, calls check, and undoes it.
// It doesn't look inside a struct whose very absence check finds to be of no account.
func mutate(v reflect.Value, path string, check func(path string) (matters bool)) {
	try := func(changed reflect.Value) bool {
		saved := reflect.New(v.Type()).Elem()
		saved.Set(v)
		v.Set(changed.Convert(v.Type()))
		defer v.Set(saved)
		return check(path)
	}
	switch v.Kind() {
	case reflect.Struct:
		for i := range v.NumField() {
			if field := v.Type().Field(i); field.IsExported() {
				mutate(v.Field(i), path+"."+field.Name, check)
			}
		}
	case reflect.Pointer:
		if !v.IsNil() && (try(reflect.Zero(v.Type())) || v.Elem().Kind() != reflect.Struct) {
			mutate(v.Elem(), path, check)
		}
	case reflect.Slice:
		for i := range v.Len() {
			if try(v.Slice(0, i)) {
				mutate(v.Index(i), path, check)
			}
		}
	case reflect.Map:
		for _, key := range v.MapKeys() {
			saved := v.MapIndex(key)
			for _, changed := range []reflect.Value{{}, reflect.Zero(saved.Type())} {
				v.SetMapIndex(key, changed)
				check(fmt.Sprintf("%s[%v]", path, key))
			}
			v.SetMapIndex(key, saved)
		}
	case reflect.String:
		for _, text := range telling {
			try(reflect.ValueOf(text))
		}
	case reflect.Bool:
		try(reflect.ValueOf(!v.Bool()))
	case reflect.Int32, reflect.Int64:
		try(reflect.ValueOf(-v.Int() + 1))
	default:
	}
}

// Two pods with one fingerprint share a PodClass, so whatever newPodClass reads
// must be in the fingerprint.
func TestTheFingerprintCoversTheClass(t *testing.T) {
	missed := map[string]bool{}
	for seed := range int64(12) {
		pod := randomPod(seed)
		original := pod.DeepCopy()
		digest, class := digestOf(pod, (*fingerprint).class), newPodClass(original)
		rulesDigest := digestOf(pod, (*fingerprint).rules)
		mutate(reflect.ValueOf(pod).Elem(), "Pod", func(path string) bool {
			noticed := digestOf(pod, (*fingerprint).class) != digest
			sameClass := noticed || reflect.DeepEqual(newPodClass(pod), class)
			sameRules := digestOf(pod, (*fingerprint).rules) != rulesDigest ||
				reflect.DeepEqual(newNodeRules(pod.Spec.NodeSelector, nodeAffinityOf(pod), pod.Spec.Tolerations), class.Rules)
			if (!sameClass || !sameRules) && !missed[path] {
				missed[path] = true
				t.Errorf("seed %d: %s changes what is built, but not its fingerprint", seed, path)
			}
			return noticed
		})
	}
}

func TestASharedValueIsForgottenWithItsLastUser(t *testing.T) {
	var shared table[PodClass]
	size := func() int {
		shared.mu.Lock()
		defer shared.mu.Unlock()
		return len(shared.values)
	}
	build := func() *PodClass { return &PodClass{} }
	kept := shared.share(digest{1}, build)
	shared.share(digest{2}, build)
	for tries := 0; size() > 1; tries++ {
		if tries == 1000 {
			t.Fatal("the table still holds a value that nobody uses")
		}
		runtime.GC()
	}
	if shared.share(digest{1}, build) != kept {
		t.Error("a value in use was built again")
	}
}

func TestInternedWordsAreBounded(t *testing.T) {
	for i := range maxWords + 1 {
		if word := fmt.Sprint(i); intern(word) != word {
			t.Fatalf("%s came back changed", word)
		}
	}
	if len(words.known) > maxWords {
		t.Errorf("%d words are kept", len(words.known))
	}
}
