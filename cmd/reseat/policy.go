package main

import (
	"context"
	"errors"
	"strings"

	"github.com/spf13/pflag"
	"k8s.io/klog/v2"

	"reseat.dev/reseat/internal/policy"
	"reseat.dev/reseat/strategies"
)

// policySource is the flags that name a policy.
type policySource struct {
	file string
}

func (s *policySource) addFlags(flags *pflag.FlagSet) {
	flags.StringVar(&s.file, "policy-config-file", "", "policy file (default: the built-in policy)")
}

// load reads the policy and logs its warnings. A policy that is named but can't
// be used is an error, never the default.
func (s *policySource) load(ctx context.Context) (*policy.Policy, error) {
	if s.file == "" {
		return policy.Default(strategies.Catalog), nil
	}
	loaded, problems := policy.LoadFile(s.file, strategies.Catalog)
	if loaded == nil {
		lines := []string{"the policy can't be used:"}
		for _, problem := range problems {
			lines = append(lines, problem.String())
		}
		return nil, errors.New(strings.Join(lines, "\n"))
	}
	for _, problem := range problems {
		klog.FromContext(ctx).Info(problem.String())
	}
	return loaded, nil
}
