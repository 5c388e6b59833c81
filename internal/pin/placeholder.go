package pin

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"reseat.dev/reseat/internal/cluster"
	"reseat.dev/reseat/internal/move"
)

const (
	// placeholderMark is a placeholder's label, its scheduling gate, and the annotation that has its deadline.
	placeholderMark   = "reseat.dev/placeholder"
	placeholderPrefix = "reseat-room-"
	// placeholderImage is never pulled, because nothing lifts a placeholder's gate.
	placeholderImage = "localhost/reseat-placeholder:none"
)

// inertPod returns a pod that is never scheduled, and that the restricted Pod Security level allows.
func (p *Pinner) inertPod(name string, requests corev1.ResourceList) *corev1.Pod {
	return &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: p.namespace, Name: name,
			Labels: map[string]string{placeholderMark: "true"}, Annotations: map[string]string{cluster.MarkEnabled: "false"},
		},
		Spec: corev1.PodSpec{
			SchedulingGates:              []corev1.PodSchedulingGate{{Name: placeholderMark}},
			AutomountServiceAccountToken: new(false),
			SecurityContext: &corev1.PodSecurityContext{
				RunAsNonRoot: new(true), SeccompProfile: &corev1.SeccompProfile{Type: corev1.SeccompProfileTypeRuntimeDefault},
			},
			Containers: []corev1.Container{{
				Name: "placeholder", Image: placeholderImage,
				// Extended resources need a limit equal to the request, and a quota may demand a limit.
				Resources: corev1.ResourceRequirements{Requests: requests, Limits: requests},
				SecurityContext: &corev1.SecurityContext{
					AllowPrivilegeEscalation: new(false), Capabilities: &corev1.Capabilities{Drop: []corev1.Capability{"ALL"}},
				},
			}},
		},
	}
}

// createPlaceholder holds the pin's room, if it has any. The scheduler keeps a nominated pod's
// requests free of other pods of the same or a lower priority.
func (p *Pinner) createPlaceholder(ctx context.Context, pin *move.Pin) error {
	if pin.Room == nil {
		return nil
	}
	pod := p.inertPod(placeholderPrefix+string(pin.ID), pin.Room.Requests)
	pod.Annotations[placeholderMark], pod.Spec.PriorityClassName = pin.Deadline.UTC().Format(time.RFC3339), pin.Room.PriorityClass
	if _, err := p.core.Pods(p.namespace).Create(ctx, pod, metav1.CreateOptions{}); err != nil && !apierrors.IsAlreadyExists(err) {
		return err
	}
	return p.nominate(ctx, podRef{namespace: p.namespace, name: pod.Name}, pin.Node)
}

func (p *Pinner) deletePlaceholder(ctx context.Context, pin *move.Pin) error {
	if pin.Room == nil {
		return nil
	}
	return p.deletePod(ctx, podRef{namespace: p.namespace, name: placeholderPrefix + string(pin.ID)})
}

// deletePlaceholders deletes those of the pins that are chosen, and returns their names.
func (p *Pinner) deletePlaceholders(ctx context.Context, chosen func(pin types.UID) bool) (deleted []string, err error) {
	list, err := p.core.Pods(p.namespace).List(ctx, metav1.ListOptions{LabelSelector: placeholderMark})
	if err != nil {
		return nil, fmt.Errorf("looking for placeholders: %w", err)
	}
	var failures []error
	for i := range list.Items {
		pod := &list.Items[i]
		if !p.isPlaceholder(pod) || !chosen(types.UID(strings.TrimPrefix(pod.Name, placeholderPrefix))) {
			continue
		}
		if err := p.deletePod(ctx, refOf(pod)); err != nil {
			failures = append(failures, fmt.Errorf("deleting placeholder %s: %w", pod.Name, err))
		} else {
			deleted = append(deleted, pod.Name)
		}
	}
	return deleted, errors.Join(failures...)
}

func (p *Pinner) isPlaceholder(pod *corev1.Pod) bool {
	return pod.Namespace == p.namespace && strings.HasPrefix(pod.Name, placeholderPrefix) && cluster.HasGate(pod, placeholderMark)
}

// deadlineOf returns when a placeholder is to go. One that doesn't say is overdue.
func deadlineOf(placeholder *corev1.Pod) time.Time {
	deadline, _ := time.Parse(time.RFC3339, placeholder.Annotations[placeholderMark])
	return deadline
}
