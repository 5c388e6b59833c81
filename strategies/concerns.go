package strategies

import (
	"slices"

	"reseat.dev/reseat/internal/cluster"
	"reseat.dev/reseat/internal/move"
)

var everything = []move.Scope{move.Everything}

// ownWorkload is the scope of a change to a pod that is staying.
func ownWorkload(change move.Change) []move.Scope {
	if pod, ok := change.New.(*cluster.Pod); ok && !pod.Terminating {
		return []move.Scope{{Workload: pod.Workload()}}
	}
	return nil
}

// ownNode is the scope of a change to a node that has pods.
func (v *View) ownNode(change move.Change) []move.Scope {
	if node := v.Node(change.Node()); node != nil && len(node.Pods) > 0 {
		return []move.Scope{{Node: node.Name}}
	}
	return nil
}

// neighbours returns the workloads whose rule about other pods may be broken by a change to a pod or a node.
// It looks only at the classes for which hasRule is true.
func (v *View) neighbours(change move.Change, hasRule func(*cluster.PodClass) bool) []move.Scope {
	var touched []*cluster.Pod
	for _, object := range []cluster.Object{change.Old, change.New} {
		if pod, ok := object.(*cluster.Pod); ok && pod.Node != "" {
			touched = append(touched, pod)
		}
	}
	if node := v.Node(change.Node()); node != nil && change.Pod() == nil {
		touched = node.Pods
	}

	var scopes []move.Scope
	seen := map[cluster.Key]bool{}
	add := func(pod *cluster.Pod) {
		if workload := pod.Workload(); !seen[workload] {
			seen[workload] = true
			scopes = append(scopes, move.Scope{Workload: workload})
		}
	}
	for i, pod := range touched {
		if i > 0 && touched[i-1].PodClass == pod.PodClass {
			continue
		}
		if hasRule(pod.PodClass) {
			add(pod)
		}
		for _, group := range v.Seeking(pod.PodClass) {
			if !hasRule(group.PodClass) {
				continue
			}
			for _, resident := range group.Residents {
				// One pod of a group stands for its workload, except that each bare pod is a workload of its own.
				if add(resident.Pod); !group.Bare() {
					break
				}
			}
		}
	}
	slices.SortFunc(scopes, func(a, b move.Scope) int { return a.Workload.Compare(b.Workload) })
	return scopes
}
