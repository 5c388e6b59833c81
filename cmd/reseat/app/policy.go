package app

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/pflag"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/klog/v2"

	"reseat.dev/reseat/controller"
	"reseat.dev/reseat/internal/policy"
	"reseat.dev/reseat/watchers"
)

// policySource is the flags that name a policy.
type policySource struct {
	file      string
	configMap string
	preset    policy.Preset
	catalog   policy.Catalog

	// source is nil for the default policy, and until the policy has been read.
	source controller.PolicySource
	// text is the last usable one. It outlives a fresh start of the controller.
	text controller.PolicyText
}

func (s *policySource) addFlags(flags *pflag.FlagSet) {
	flags.StringVar(&s.file, "policy-config-file", "", "policy file, reloaded when it changes (default: the built-in policy)")
	flags.StringVar(&s.configMap, "policy-configmap", "", "ConfigMap that holds the policy, as NAMESPACE/NAME, watched through the API")
	addPresetFlag(flags, &s.preset)
}

func addPresetFlag(flags *pflag.FlagSet, preset *policy.Preset) {
	flags.Var(preset, "preset", "built-in policy: "+strings.Join(policy.Presets(), ", ")+"; a named policy goes on top of any but the default")
}

func (s *policySource) validate() error {
	switch name := s.configMapName(); {
	case s.configMap == "":
	case s.file != "":
		return errors.New("--policy-config-file and --policy-configmap both name a policy: pass one")
	case len(validation.IsDNS1123Label(name.Namespace))+len(validation.IsDNS1123Subdomain(name.Name)) > 0:
		return fmt.Errorf("--policy-configmap is %q, and must be NAMESPACE/NAME", s.configMap)
	}
	return nil
}

func (s *policySource) configMapName() types.NamespacedName {
	namespace, name, _ := strings.Cut(s.configMap, "/")
	return types.NamespacedName{Namespace: namespace, Name: name}
}

// needs returns the rights that following the policy takes.
func (s *policySource) needs() []watchers.Permission {
	if s.configMap == "" {
		return nil
	}
	name := s.configMapName()
	return []watchers.Permission{
		{Verb: "list", Resource: "configmaps", Namespace: name.Namespace, Name: name.Name},
		{Verb: "watch", Resource: "configmaps", Namespace: name.Namespace, Name: name.Name},
	}
}

// awaitsServer reports whether the policy is in a ConfigMap that has yet to be read.
func (s *policySource) awaitsServer() bool { return s.configMap != "" && s.source == nil }

// load reads the policy and logs its warnings. A policy that is named but can't
// be used is an error, never the default. Only a ConfigMap needs the client.
func (s *policySource) load(ctx context.Context, client corev1client.ConfigMapsGetter) (*policy.Policy, error) {
	first := s.source == nil
	switch {
	case !first:
	case s.file != "":
		s.source = controller.PolicyFile(s.file)
	case s.configMap != "":
		s.source = controller.PolicyConfigMap{Client: client, NamespacedName: s.configMapName()}
	default:
		return s.preset.Policy(s.catalog), nil
	}
	if first {
		s.text = s.source.Read(ctx).WithCatalog(s.catalog).WithPreset(s.preset)
	}
	loaded, problems := s.text.Load()
	if loaded == nil {
		lines := []string{"the policy can't be used:"}
		for _, problem := range problems {
			lines = append(lines, problem.String())
		}
		return nil, errors.New(strings.Join(lines, "\n"))
	}
	if first {
		for _, problem := range problems {
			klog.FromContext(ctx).Info(problem.String())
		}
	}
	return loaded, nil
}
