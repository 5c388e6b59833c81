package app

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/spf13/pflag"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"

	"reseat.dev/reseat/cmd/reseat/report"
	"reseat.dev/reseat/controller/state"
	"reseat.dev/reseat/internal/cluster"
	"reseat.dev/reseat/internal/placement"
	"reseat.dev/reseat/internal/policy"
)

// loadGivenPolicy comes first, so that a mistake in it costs no wait for the cluster.
func (q *inquiry) loadGivenPolicy(ctx context.Context, s *report.Situation) (err error) {
	var configMaps corev1client.ConfigMapsGetter
	switch {
	case q.policy.file != "":
		s.Source.PolicyName = q.policy.file
	case q.policy.configMap != "":
		s.Source.PolicyName = "ConfigMap " + q.policy.configMap
		client, err := q.connection.clientset()
		if err != nil {
			return err
		}
		configMaps = client.CoreV1()
	case q.policy.preset != "":
		s.Source.PolicyName = "the preset " + q.policy.preset.String()
	default:
		return nil
	}
	s.Source.Policy = report.Given
	if s.Policy, err = q.policy.load(ctx, configMaps); err != nil {
		return err
	}
	if s.Policy.IsDefault {
		return nil
	}
	_, problems := q.policy.text.Load()
	for _, problem := range problems {
		s.Warnf("%s", problem)
	}
	return nil
}

// takeState keeps what the controller has published, and tells what is wrong with it.
func (q *inquiry) takeState(s *report.Situation, namespace string, published state.State, err error) error {
	name := namespace + "/" + state.Name
	switch s.State = published; {
	case err == nil:
		if published.Policy != "" || published.TooLarge {
			s.Source.State = name
		}
	case errors.Is(err, state.ErrMissing) && q.installation.namespace != "":
		s.Warnf("there is no ConfigMap %s", name)
	case errors.Is(err, state.ErrMissing):
	case errors.Is(err, state.ErrForbidden):
		s.Warnf("you may not read the ConfigMap %s, so a controller's policy, flags and back-off are unknown; --state-namespace names another namespace", name)
	case errors.Is(err, state.ErrCorrupt), errors.Is(err, state.ErrNewer):
		s.Warnf("the controller's policy, flags and back-off are unknown: %v", err)
	default:
		return err
	}
	if pause := &s.State.Pause; pause.Paused {
		s.Warnf("reseat is paused%s; nothing moves until: reseat resume", pauseOrigin(pause))
	}
	if moving := len(s.State.InFlight); moving > 0 {
		s.Warnf("the controller has %s in flight, so ask again once that is over for a settled answer", count(moving, "move"))
	}
	return nil
}

// adoptPublished fills in what the command line leaves open from what the controller has published.
func (q *inquiry) adoptPublished(s *report.Situation) error {
	switch {
	case s.Policy != nil:
	case s.State.TooLarge:
		return fmt.Errorf("the controller's policy and flags were too large for the ConfigMap %s: pass them, as in --policy-config-file", s.Source.State)
	case s.State.Policy != "":
		s.Source.Policy = report.Published
		var problems []policy.Problem
		if s.Policy, problems = policy.Load(s.Source.State, []byte(s.State.Policy), q.policy.catalog); s.Policy == nil {
			return fmt.Errorf("this reseat can't read the controller's policy; use the controller's version, or pass --policy-config-file:\n%s", problems[0])
		}
		s.Policy = policy.AsPreset(s.Policy, q.policy.catalog)
	default:
		s.Source.Policy, s.Policy = report.BuiltIn, policy.Default(q.policy.catalog)
		warnOfSilentController(s)
	}
	if err := errors.Join(q.adoptFlags(s), q.adoptScheduler(s)); err != nil {
		return err
	}
	s.Config, s.SettleTime, s.Catalog = q.tuning.config, q.tuning.settleTime, q.policy.catalog
	return nil
}

// warnOfSilentController is for a controller that has published no policy, as one in a dry run never does.
func warnOfSilentController(s *report.Situation) {
	var namespaces []string
	for object := range s.Cluster.All(cluster.KindPod) {
		if pod, _ := object.(*cluster.Pod); pod.Labels["app.kubernetes.io/name"] == "reseat" && pod.Live() {
			namespaces = append(namespaces, pod.Namespace)
		}
	}
	if len(namespaces) > 0 {
		s.Warnf("reseat runs in the namespace %[1]s and has published no policy, as in a dry run. This answer is for the default policy, which may not be its own. "+
			"Pass the --preset or the --policy-configmap %[1]s/reseat-policy that it has, and its flags", slices.Min(namespaces))
	}
}

func (q *inquiry) adoptFlags(s *report.Situation) error {
	flags := q.tuning.flags
	for _, name := range slices.Sorted(maps.Keys(s.State.Flags)) {
		switch flag := flags.Lookup(name); {
		case flag == nil:
			s.Warnf("the controller runs with --%s, which this reseat doesn't know", name)
		case !flag.Changed:
			if err := flag.Value.Set(s.State.Flags[name]); err != nil {
				return fmt.Errorf("the controller's --%s in the ConfigMap %s can't be used, so pass one: %w", name, s.Source.State, err)
			}
		}
	}
	s.Source.Flags = map[string]string{}
	flags.VisitAll(func(flag *pflag.Flag) {
		if value := flag.Value.String(); value != flag.DefValue {
			s.Source.Flags[flag.Name] = value
		}
	})
	return q.tuning.validate()
}

func (q *inquiry) adoptScheduler(s *report.Situation) error {
	_, warnings, err := q.tuning.loadScheduler()
	if file := q.tuning.schedulerFile; file != "" {
		s.Source.Flags["scheduler-config"] = file
	} else if s.State.SchedulerConfig != "" {
		s.Source.Flags["scheduler-config"] = "(the controller's)"
		if q.tuning.config.Scheduler, warnings, err = placement.ParseConfig([]byte(s.State.SchedulerConfig)); err != nil {
			err = fmt.Errorf("the controller's scheduler configuration can't be used, so pass --scheduler-config: %w", err)
		}
	}
	for _, warning := range warnings {
		s.Warnf("scheduler configuration: %s", warning)
	}
	return err
}
