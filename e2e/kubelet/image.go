package kubelet

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// SetImageSize makes a node list the image, at this size, once a pod has started from it there. The scheduler then
// favours such nodes. Images with no size are not listed.
func (f *Fleet) SetImageSize(image string, bytes int64) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.imageSizes[image] = bytes
}

// pull lists a pod's images on its node.
func (f *Fleet) pull(ctx context.Context, pod *corev1.Pod) error {
	nodes := f.client.CoreV1().Nodes()
	for _, container := range pod.Spec.Containers {
		f.mu.Lock()
		size, listed := f.imageSizes[container.Image]
		f.mu.Unlock()
		if !listed {
			continue
		}
		node, err := nodes.Get(ctx, pod.Spec.NodeName, metav1.GetOptions{})
		if err != nil {
			return err
		}
		if slices.ContainsFunc(node.Status.Images, func(i corev1.ContainerImage) bool { return slices.Contains(i.Names, container.Image) }) {
			continue
		}
		node.Status.Images = append(node.Status.Images, corev1.ContainerImage{Names: []string{container.Image}, SizeBytes: size})
		if _, err := nodes.UpdateStatus(ctx, node, metav1.UpdateOptions{}); err != nil {
			return err
		}
	}
	return nil
}
