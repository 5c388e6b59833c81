package bed

import (
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes/scheme"
)

// EnabledAnnotation opts a namespace in, or a pod out.
const EnabledAnnotation = "reseat.dev/enabled"

// Create creates typed or unstructured objects as they are. A namespaced one must name its namespace.
func (c *Cluster) Create(objects ...runtime.Object) {
	c.t.Helper()
	client, err := dynamic.NewForConfig(c.Plane.Config)
	c.Must(err)
	for _, object := range objects {
		kinds, _, err := scheme.Scheme.ObjectKinds(object)
		c.Must(err)
		fields, err := runtime.DefaultUnstructuredConverter.ToUnstructured(object)
		c.Must(err)
		generic := &unstructured.Unstructured{Object: fields}
		generic.SetGroupVersionKind(kinds[0])
		plural, _ := meta.UnsafeGuessKindToResource(kinds[0])
		_, err = client.Resource(plural).Namespace(generic.GetNamespace()).Create(c.t.Context(), generic, metav1.CreateOptions{})
		c.Must(err)
	}
}

// Meta names an object in the scenario's namespace.
func (c *Cluster) Meta(name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: c.Namespace, Name: name}
}

// AddNamespace creates a namespace that has not opted in.
func (c *Cluster) AddNamespace(name string) {
	c.t.Helper()
	c.Create(&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name}})
}

// OptIn lets reseat move a namespace's pods.
func (c *Cluster) OptIn(namespace string) {
	c.t.Helper()
	c.AnnotateNamespace(namespace, EnabledAnnotation+"=true")
}

// AnnotateNamespace takes "key=value" to set an annotation and "key-" to remove it, as kubectl does.
func (c *Cluster) AnnotateNamespace(namespace, change string) {
	c.t.Helper()
	_, err := c.Client.CoreV1().Namespaces().
		Patch(c.t.Context(), namespace, types.MergePatchType, metadataPatch("annotations", change), metav1.PatchOptions{})
	c.Must(err)
}

// AnnotatePod takes "key=value" to set an annotation and "key-" to remove it.
func (c *Cluster) AnnotatePod(pod *corev1.Pod, change string) {
	c.t.Helper()
	_, err := c.Client.CoreV1().Pods(pod.Namespace).
		Patch(c.t.Context(), pod.Name, types.MergePatchType, metadataPatch("annotations", change), metav1.PatchOptions{})
	c.Must(err)
}

func metadataPatch(field, change string) []byte {
	if key, value, ok := strings.Cut(change, "="); ok {
		return fmt.Appendf(nil, `{"metadata":{%q:{%q:%q}}}`, field, key, value)
	}
	return fmt.Appendf(nil, `{"metadata":{%q:{%q:null}}}`, field, strings.TrimSuffix(change, "-"))
}

// Budget creates or changes a PodDisruptionBudget for a workload, and waits until the controller has counted its pods.
func (c *Cluster) Budget(name, workload string, minAvailable int) {
	c.t.Helper()
	budgets := c.Client.PolicyV1().PodDisruptionBudgets(c.Namespace)
	spec := policyv1.PodDisruptionBudgetSpec{Selector: Selector(workload), MinAvailable: new(intstr.FromInt(minAvailable))}
	patch := fmt.Appendf(nil, `{"spec":{"minAvailable":%d}}`, minAvailable)
	if _, err := budgets.Patch(c.t.Context(), name, types.MergePatchType, patch, metav1.PatchOptions{}); err != nil {
		c.Create(&policyv1.PodDisruptionBudget{ObjectMeta: c.Meta(name), Spec: spec})
	}
	c.Await("the status of budget "+name, func() bool {
		budget, err := budgets.Get(c.t.Context(), name, metav1.GetOptions{})
		return err == nil && budget.Status.ObservedGeneration == budget.Generation
	})
}

// Volume creates a ReadWriteOnce claim, bound to a volume that can be reached only from nodes with the label
// "key=value". With an empty label it can be reached from anywhere. Edits apply to the volume.
func (c *Cluster) Volume(claim, nodeLabel string, edits ...func(*corev1.PersistentVolume)) {
	c.t.Helper()
	size := corev1.ResourceList{corev1.ResourceStorage: resource.MustParse("1Gi")}
	volume := &corev1.PersistentVolume{
		ObjectMeta: metav1.ObjectMeta{Name: "pv-" + claim},
		Spec: corev1.PersistentVolumeSpec{
			Capacity:               size,
			AccessModes:            []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce},
			ClaimRef:               &corev1.ObjectReference{Namespace: c.Namespace, Name: claim},
			PersistentVolumeSource: corev1.PersistentVolumeSource{NFS: &corev1.NFSVolumeSource{Server: "localhost", Path: "/" + claim}},
		},
	}
	if nodeLabel != "" {
		volume.Spec.NodeAffinity = &corev1.VolumeNodeAffinity{
			Required: &corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{nodeTerm(nodeLabel)}},
		}
	}
	for _, edit := range edits {
		edit(volume)
	}
	c.Create(volume, &corev1.PersistentVolumeClaim{ObjectMeta: c.Meta(claim), Spec: corev1.PersistentVolumeClaimSpec{
		AccessModes: volume.Spec.AccessModes, VolumeName: volume.Name, Resources: corev1.VolumeResourceRequirements{Requests: size},
	}})
	c.Await("claim "+claim+" to be bound", func() bool {
		got, err := c.Client.CoreV1().PersistentVolumeClaims(c.Namespace).Get(c.t.Context(), claim, metav1.GetOptions{})
		return err == nil && got.Status.Phase == corev1.ClaimBound
	})
}
