package whatif

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation"

	"reseat.dev/reseat/internal/cluster"
)

func isCordon(taint corev1.Taint) bool { return taint.Key == corev1.TaintNodeUnschedulable }

func parseCordon(name string) (change, error) {
	return change{node: name, apply: func(w *world, node *cluster.NodeState) (string, error) {
		if node.Cordoned {
			return name + " is cordoned, as it is already", nil
		}
		w.edit(node, func(n *cluster.Node) {
			n.Cordoned = true
			n.Taints = append(n.Taints, corev1.Taint{Key: corev1.TaintNodeUnschedulable, Effect: corev1.TaintEffectNoSchedule})
		})
		return name + " is cordoned", nil
	}}, nil
}

func parseUncordon(name string) (change, error) {
	return change{node: name, apply: func(w *world, node *cluster.NodeState) (string, error) {
		if !node.Cordoned {
			return name + " is uncordoned, as it is already", nil
		}
		w.edit(node, func(n *cluster.Node) { n.Cordoned, n.Taints = false, slices.DeleteFunc(n.Taints, isCordon) })
		return name + " is uncordoned", nil
	}}, nil
}

func checkPair(key, value string) error {
	if problems := validation.IsQualifiedName(key); len(problems) > 0 {
		return fmt.Errorf("%q is no valid key", key)
	}
	if problems := validation.IsValidLabelValue(value); len(problems) > 0 {
		return fmt.Errorf("%q is no valid value", value)
	}
	return nil
}

// parseTaint reads NODE: and then a taint as kubectl taint takes it.
func parseTaint(text string) (change, error) {
	name, rest, _ := strings.Cut(text, ":")
	rest, removal := strings.CutSuffix(rest, "-")
	pair, effect, _ := strings.Cut(rest, ":")
	taint := corev1.Taint{Effect: corev1.TaintEffect(effect)}
	taint.Key, taint.Value, _ = strings.Cut(pair, "=")
	if err := checkPair(taint.Key, taint.Value); err != nil {
		return change{}, err
	}
	effects := []corev1.TaintEffect{corev1.TaintEffectNoSchedule, corev1.TaintEffectPreferNoSchedule, corev1.TaintEffectNoExecute}
	if !slices.Contains(effects, taint.Effect) && (!removal || effect != "") {
		return change{}, errors.New("after the node and the key, the effect must be NoSchedule, PreferNoSchedule or NoExecute")
	}
	same := func(other corev1.Taint) bool {
		return other.Key == taint.Key && (effect == "" || other.Effect == taint.Effect)
	}

	return change{node: name, apply: func(w *world, node *cluster.NodeState) (string, error) {
		if removal {
			if !slices.ContainsFunc(node.Taints, same) {
				return "", fmt.Errorf("%s has no such taint", name)
			}
			w.edit(node, func(n *cluster.Node) { n.Taints = slices.DeleteFunc(n.Taints, same) })
			return name + " loses the taint " + rest, nil
		}
		w.edit(node, func(n *cluster.Node) { n.Taints = append(slices.DeleteFunc(n.Taints, same), taint) })
		if taint.Effect == corev1.TaintEffectNoExecute {
			w.displace(node, func(pod *cluster.Pod) bool { return !pod.Static && !pod.Rules.Tolerates(&taint) })
		}
		return name + " has the taint " + rest, nil
	}}, nil
}

// parseLabel reads NODE: and then a label as kubectl label takes it.
func parseLabel(text string) (change, error) {
	name, rest, _ := strings.Cut(text, ":")
	key, value, sets := strings.Cut(rest, "=")
	if !sets {
		var removal bool
		if key, removal = strings.CutSuffix(rest, "-"); !removal {
			return change{}, errors.New("it neither sets nor removes a label")
		}
	}
	return change{node: name, apply: func(w *world, node *cluster.NodeState) (string, error) {
		if sets {
			w.edit(node, func(n *cluster.Node) { n.Labels[key] = value })
			return name + " has the label " + rest, nil
		}
		if _, has := node.Labels[key]; !has {
			return "", fmt.Errorf("%s has no such label", name)
		}
		w.edit(node, func(n *cluster.Node) { delete(n.Labels, key) })
		return name + " loses the label " + key, nil
	}}, checkPair(key, value)
}

func parseRemoval(name string) (change, error) {
	return change{node: name, apply: func(w *world, node *cluster.NodeState) (string, error) {
		w.displace(node, func(*cluster.Pod) bool { return true })
		w.Delete(node.Key())
		return name + " is removed", nil
	}}, nil
}

func parseAddition(text string) (change, error) {
	like, given, named := strings.Cut(text, ":")
	if named && len(validation.IsDNS1123Subdomain(given)) > 0 {
		return change{}, fmt.Errorf("%q is no valid name for a node", given)
	}
	return change{node: like, apply: func(w *world, model *cluster.NodeState) (string, error) {
		if w.Node(given) != nil {
			return "", fmt.Errorf("there is a node %s already", given)
		}
		name := given
		for i := 1; name == "" || w.Node(name) != nil; i++ {
			name = fmt.Sprintf("%s-new%d", like, i)
		}
		w.addLike(model, name)
		return fmt.Sprintf("%s is added, like %s", name, like), nil
	}}, nil
}

// addLike adds a healthy node with the model's size, labels, own taints, CSI drivers and daemons.
func (w *world) addLike(model *cluster.NodeState, name string) {
	node := &cluster.Node{
		Name: name, Labels: map[string]string{}, Marks: model.Marks, Ready: true,
		Capacity: model.Capacity, Allocatable: model.Allocatable,
		Taints: slices.DeleteFunc(slices.Clone(model.Taints), func(taint corev1.Taint) bool { return cluster.IsAutomaticTaint(taint.Key) }),
	}
	maps.Copy(node.Labels, model.Labels)
	node.Labels[corev1.LabelHostname] = name
	w.Put(node)

	if drivers := cluster.Get[*cluster.CSINode](w.Cluster, cluster.Key{Kind: cluster.KindCSINode, Name: model.Name}); drivers != nil {
		own := *drivers
		own.Node = name
		w.Put(&own)
	}
	for _, pod := range model.Pods {
		if pod.Live() && pod.Owner.Kind == cluster.KindDaemonSet {
			daemon := pod.StandIn(pod.PodClass, name, true, w.now)
			daemon.Name, daemon.UID = daemon.Name+name, daemon.UID+types.UID(name)
			w.Put(daemon)
		}
	}
}
