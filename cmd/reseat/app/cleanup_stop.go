package app

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	autoscalingv1 "k8s.io/api/autoscaling/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
)

// stopDeployment scales the controller's Deployment to zero, and waits for all its pods. Waiting for the Lease alone
// would not do, because a standby may take it just as the leader lets go.
func (c *cleanup) stopDeployment(ctx context.Context, namespace string) (found bool, err error) {
	// A typed client for this one call would add every kind of the group apps to the binary.
	result := c.client.CoreV1().RESTClient().Patch(types.MergePatchType).
		AbsPath("/apis/apps/v1").Namespace(namespace).Resource("deployments").Name(c.deployment).SubResource("scale").
		SetHeader("Accept", "application/json").Body([]byte(`{"spec":{"replicas":0}}`)).Do(ctx)
	if err := result.Error(); apierrors.IsNotFound(err) {
		return false, nil
	} else if err != nil {
		return false, fmt.Errorf("scaling Deployment %s/%s to zero: %w", namespace, c.deployment, err)
	}
	var scale autoscalingv1.Scale
	answer, _ := result.Raw() // its error is the one above
	if err := json.Unmarshal(answer, &scale); err != nil {
		return true, fmt.Errorf("reading the scale of Deployment %s/%s: %w", namespace, c.deployment, err)
	}

	deadline := time.Now().Add(c.leaderTimeout)
	return true, wait.PollUntilContextCancel(ctx, 250*time.Millisecond, true, func(ctx context.Context) (bool, error) {
		pods, err := c.client.CoreV1().Pods(namespace).List(ctx, metav1.ListOptions{LabelSelector: scale.Status.Selector})
		if err != nil {
			return false, fmt.Errorf("can't tell whether the controller has stopped: %w", err)
		}
		i := slices.IndexFunc(pods.Items, mayBeRunning)
		if i >= 0 && time.Now().After(deadline) {
			return false, fmt.Errorf("pod %s/%s has not stopped: raise --timeout to wait longer", namespace, pods.Items[i].Name)
		}
		return i < 0, nil
	})
}

// mayBeRunning gives up on a pod at the end of its grace period, because one on a dead node never goes.
func mayBeRunning(pod corev1.Pod) bool {
	ended := pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed
	return !ended && (pod.DeletionTimestamp == nil || time.Now().Before(pod.DeletionTimestamp.Time))
}
