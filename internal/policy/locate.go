package policy

import (
	"slices"
	"strings"
)

const (
	currentVersion  = "descheduler/v1alpha2"
	legacyVersion   = "descheduler/v1alpha1"
	policyKind      = "DeschedulerPolicy"
	koordinatorKind = "DeschedulerConfiguration"
)

// configMapKeys are where upstream and Koordinator keep their policies.
var configMapKeys = []string{"policy.yaml", "koord-descheduler-config"}

var aPolicy = target{
	name: "policy", valuesKey: "deschedulerPolicy", usualKeys: configMapKeys,
	marks:  []string{"eschedulerPolicy", koordinatorKind, "descheduler/v1", "profiles", "strategies"},
	shaped: hasPolicyShape,
	declared: func(n *node) *node {
		if kind := n.get("kind").value(); kind == policyKind || kind == koordinatorKind || strings.HasPrefix(n.get("apiVersion").value(), "descheduler/") {
			return n
		}
		return inOwnValues(n)
	},
}

// inOwnValues returns the policy that values of reseat's own chart come to, or nil if n is not such values.
func inOwnValues(n *node) *node {
	preset, root := n.get("preset"), n.get("policy")
	if !isOwnValues(n) {
		return nil
	}
	if root.is(scalarNode) {
		documents, problem := new(loader).parse(plainText([]byte(root.text)), root.textAt)
		if problem != nil || len(documents) > 1 {
			return nil // the search says what is wrong with it
		}
		root = append(documents, nil)[0]
	}
	if root.is(nullNode) {
		root = newMap("", n.line)
	}
	// The chart passes the default preset only in the absence of a policy.
	if root.is(mapNode) && !root.has("preset") && (preset.text != string(DefaultPreset) || len(root.children) == 0) {
		root.children = append(root.children, preset)
	}
	return root
}

func isOwnValues(n *node) bool {
	keys := []string{"policy", "namespaceMode", "surge", "steer", "pin", "replicas", "throttle", "logging", "monitoring", "image"}
	return slices.Contains(Presets(), n.get("preset").value()) && slices.ContainsFunc(keys, func(key string) bool { return n.get(key) != nil })
}

// locate returns the file's one policy, or reports why there is none.
func (l *loader) locate(data []byte) *located {
	found, documents := l.search(data, &aPolicy)
	if found != nil || l.refused {
		return found
	}
	isOpenShifts := func(n *node) bool { return n.get("kind").value() == "KubeDescheduler" }
	switch i := slices.IndexFunc(documents, func(n *node) bool { return n.contains(isOpenShifts) }); {
	case len(documents) == 0:
		l.refuse(&node{line: 1}, "the file is empty", "write a policy in it, or name no policy to get the default")
	case i >= 0:
		l.refuse(documents[i], "this is OpenShift's KubeDescheduler, from which its operator generates the policy",
			"use the output of: kubectl -n openshift-kube-descheduler-operator get configmap cluster -o yaml")
	default:
		l.refuse(documents[0], "no policy found: there is no DeschedulerPolicy, DeschedulerConfiguration or deschedulerPolicy key",
			"name the file that holds the policy, or "+fixIndentation)
	}
	return nil
}

// hasPolicyShape recognises a policy that does not say what it is.
func hasPolicyShape(n *node) bool {
	if isOwnValues(n) || n.has("kind") || n.has("apiVersion") || n.contains(func(c *node) bool { return c.key == "deschedulerPolicy" }) {
		return false
	}
	return n.has("preset") || holdsOnlySettings(n) || n.get("profiles") != nil || n.get("strategies") != nil || slices.ContainsFunc(n.entries(), isLimit)
}

func isLimit(n *node) bool { return strings.HasPrefix(fold(n.key), "maxnoofpods") }

// format tells the policy's format from what it says it is, or else from its shape.
func (l *loader) format(found *located) Format {
	root := found.root
	version, kind := root.take("apiVersion"), root.take("kind")
	if version.value() == "" {
		version = found.chart.get("deschedulerPolicyAPIVersion")
	}
	switch v := version.value(); {
	case v == "" && (root.has("preset") || holdsOnlySettings(root)):
	case v == "" && found.chart == nil:
		l.warn(root, "apiVersion is missing, so the format is told from the policy's shape", "state it, such as apiVersion: "+currentVersion)
	case v != "" && v != currentVersion && v != legacyVersion && !version.refused:
		l.refuse(version, "unknown apiVersion "+quote(v), "use "+currentVersion+" or "+legacyVersion)
	}
	switch k := kind.value(); {
	case k == koordinatorKind, k == "" && hasKoordinatorShape(root):
		return Koordinator
	case k != "" && k != policyKind && !kind.refused:
		l.refuse(kind, "unknown kind "+quote(k), "use "+policyKind+" or "+koordinatorKind)
	}
	if version.value() == legacyVersion || version.value() == "" && root.has("strategies") && !root.has("profiles") {
		return Legacy
	}
	return Plain
}

func hasKoordinatorShape(root *node) bool {
	return root.has("leaderElection") && root.has("profiles") || root.get("profiles").contains(func(n *node) bool {
		return n.text == migrationController || n.key == "enabled" && len(n.children) > 0 && n.children[0].is(mapNode)
	})
}
