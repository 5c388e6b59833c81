package kubelet

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/uuid"
	"k8s.io/apimachinery/pkg/util/wait"
	coordinationv1 "k8s.io/client-go/applyconfigurations/coordination/v1"
)

const (
	leaseDuration = 40 * time.Second
	leaseInterval = 10 * time.Second
)

// Register creates a node. One that is not powered looks as if it had just gone down.
func (f *Fleet) Register(ctx context.Context, node *corev1.Node, powered bool) error {
	node = node.DeepCopy()
	// A kubelet fills these in. Otherwise the node lifecycle controller would relabel the node a moment later.
	arch, system := node.Labels[corev1.LabelArchStable], node.Labels[corev1.LabelOSStable]
	metav1.SetMetaDataLabel(&node.ObjectMeta, "beta.kubernetes.io/arch", arch)
	metav1.SetMetaDataLabel(&node.ObjectMeta, "beta.kubernetes.io/os", system)
	node.Status.NodeInfo.Architecture, node.Status.NodeInfo.OperatingSystem = arch, system
	node.Status.NodeInfo.BootID = string(uuid.NewUUID())
	node.Status.Conditions = append(node.Status.Conditions, readyCondition(powered))
	if err := f.setPower(ctx, node.Name, powered); err != nil {
		return err
	}
	_, err := f.client.CoreV1().Nodes().Create(ctx, node, metav1.CreateOptions{})
	return err
}

// PowerOn makes a node Ready, and boots it if it was off. The node lifecycle controller then lifts its taints.
func (f *Fleet) PowerOn(ctx context.Context, node string) error {
	if !f.Powered(node) {
		if err := f.Reboot(ctx, node); err != nil {
			return err
		}
	}
	return f.patchReady(ctx, node, readyCondition(true))
}

// Reboot restarts a node so quickly that it never leaves Ready: only its boot ID changes. Each pod that ran there shows
// an exit for an unknown reason, and then restarts.
func (f *Fleet) Reboot(ctx context.Context, node string) error {
	pods, err := f.lister.List(labels.Everything())
	if err != nil {
		return err
	}
	patch := fmt.Appendf(nil, `{"status":{"nodeInfo":{"bootID":%q}}}`, uuid.NewUUID())
	if _, err := f.client.CoreV1().Nodes().PatchStatus(ctx, node, patch); err != nil {
		return err
	}
	f.mu.Lock()
	for _, pod := range pods {
		if pod.Spec.NodeName == node && pod.Status.Phase == corev1.PodRunning {
			known := f.recordOf(pod)
			known.lostPower, known.due, known.stage, known.shown = true, time.Time{}, 0, time.Time{}
		}
	}
	f.mu.Unlock()
	return f.setPower(ctx, node, true)
}

// PowerOff leaves a node as it is a minute after it died: its Lease has expired, and neither it nor its pods are Ready.
func (f *Fleet) PowerOff(ctx context.Context, node string) error {
	if err := f.Silence(ctx, node); err != nil {
		return err
	}
	if err := f.patchReady(ctx, node, readyCondition(false)); err != nil {
		return err
	}
	pods, err := f.lister.List(labels.Everything())
	if err != nil {
		return err
	}
	for _, pod := range pods {
		if pod.Spec.NodeName != node || !IsReady(pod) {
			continue
		}
		patch := fmt.Appendf(nil, `{"status":{"conditions":[{"type":"Ready","status":"False","lastTransitionTime":%q}]}}`,
			time.Now().UTC().Format(time.RFC3339))
		if _, err := f.client.CoreV1().Pods(pod.Namespace).
			Patch(ctx, pod.Name, types.StrategicMergePatchType, patch, metav1.PatchOptions{}, "status"); err != nil {
			return err
		}
	}
	return nil
}

// Silence leaves a node dead but unnoticed: its Lease has expired, while it and its pods still read Ready.
func (f *Fleet) Silence(ctx context.Context, node string) error { return f.setPower(ctx, node, false) }

// Powered reports whether a node's kubelet is running.
func (f *Fleet) Powered(node string) bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.powered[node]
}

// Heartbeat renews a node's Lease and posts a status in which only the time has changed.
func (f *Fleet) Heartbeat(ctx context.Context, node string) error {
	if err := f.writeLease(ctx, node, time.Now()); err != nil {
		return err
	}
	patch := fmt.Appendf(nil, `{"status":{"conditions":[{"type":"Ready","lastHeartbeatTime":%q}]}}`,
		time.Now().UTC().Format(time.RFC3339))
	_, err := f.client.CoreV1().Nodes().PatchStatus(ctx, node, patch)
	return err
}

func (f *Fleet) setPower(ctx context.Context, node string, powered bool) error {
	f.leases.Lock()
	defer f.leases.Unlock()
	f.change(func() { f.powered[node] = powered })
	renewed := time.Now()
	if !powered {
		renewed = renewed.Add(-time.Minute)
	}
	return f.writeLease(ctx, node, renewed)
}

func (f *Fleet) renewLeases(ctx context.Context) {
	wait.UntilWithContext(ctx, func(ctx context.Context) {
		f.leases.Lock()
		defer f.leases.Unlock()
		f.mu.Lock()
		nodes := maps.Clone(f.powered)
		f.mu.Unlock()
		for node, powered := range nodes {
			if powered {
				_ = f.writeLease(ctx, node, time.Now()) // like a real kubelet, it tries again next time
			}
		}
	}, leaseInterval)
}

func (f *Fleet) writeLease(ctx context.Context, node string, renewed time.Time) error {
	lease := coordinationv1.Lease(node, corev1.NamespaceNodeLease).WithSpec(coordinationv1.LeaseSpec().
		WithHolderIdentity(node).
		WithLeaseDurationSeconds(int32(leaseDuration.Seconds())).
		WithRenewTime(metav1.NewMicroTime(renewed)))
	_, err := f.client.CoordinationV1().Leases(corev1.NamespaceNodeLease).
		Apply(ctx, lease, metav1.ApplyOptions{FieldManager: "kubelet", Force: true})
	return err
}

func (f *Fleet) patchReady(ctx context.Context, node string, ready corev1.NodeCondition) error {
	condition, err := json.Marshal(ready)
	if err != nil {
		return err
	}
	_, err = f.client.CoreV1().Nodes().PatchStatus(ctx, node, fmt.Appendf(nil, `{"status":{"conditions":[%s]}}`, condition))
	return err
}

func readyCondition(ready bool) corev1.NodeCondition {
	now := metav1.Now()
	condition := corev1.NodeCondition{
		Type: corev1.NodeReady, Status: corev1.ConditionUnknown, Reason: "NodeStatusUnknown",
		LastHeartbeatTime: now, LastTransitionTime: now,
	}
	if ready {
		condition.Status, condition.Reason = corev1.ConditionTrue, "KubeletReady"
	}
	return condition
}
