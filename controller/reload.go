package controller

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"

	"k8s.io/klog/v2"

	"reseat.dev/reseat/controller/planner"
	"reseat.dev/reseat/internal/move"
	"reseat.dev/reseat/internal/policy"
	"reseat.dev/reseat/strategies"
)

// ErrDryRunChanged ends FollowPolicy when an edit turns dryRun on or off. A dry
// run holds no Lease and writes no Event, so the caller must start afresh.
var ErrDryRunChanged = errors.New("the policy's dryRun has changed")

// PolicySource is where a policy is kept.
type PolicySource interface {
	// Read returns the policy's text as it is now.
	Read(context.Context) PolicyText
	// Watch reports the text at once and whenever it may have changed, until ctx ends.
	Watch(ctx context.Context, report func(PolicyText))
}

// PolicyText is what a source held at one moment.
type PolicyText struct {
	name string
	// data is a ConfigMap's, or a file's text under the empty key.
	data map[string]string
	err  error
	// catalog is nil for the built-in strategies alone.
	catalog policy.Catalog
	preset  policy.Preset
}

// WithCatalog returns the text as one that may enable these strategies.
func (t PolicyText) WithCatalog(catalog policy.Catalog) PolicyText {
	t.catalog = catalog
	return t
}

// WithPreset returns the text as one that goes on top of a preset.
func (t PolicyText) WithPreset(preset policy.Preset) PolicyText {
	t.preset = preset
	return t
}

func (t PolicyText) strategies() policy.Catalog {
	if t.catalog == nil {
		return strategies.Catalog
	}
	return t.catalog
}

// Load reads the text. The policy is nil if it can't be used.
func (t PolicyText) Load() (*policy.Policy, []policy.Problem) {
	if t.err != nil {
		return nil, []policy.Problem{policy.Unreadable(t.name, t.err)}
	}
	if text, isFile := t.data[""]; isFile {
		return t.preset.Load(t.name, []byte(text), t.strategies())
	}
	return t.preset.LoadConfigMap(t.name, t.data, t.strategies())
}

func (t PolicyText) equal(other PolicyText) bool {
	return maps.Equal(t.data, other.data) && (t.err == nil) == (other.err == nil)
}

// FollowPolicy puts each usable edit in force, until ctx ends or it returns
// ErrDryRunChanged. inForce is the text that the controller's policy came from,
// and is kept up to date. Edits are loaded with its catalog and its preset.
func (c *Controller) FollowPolicy(ctx context.Context, source PolicySource, inForce *PolicyText) error {
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	last := *inForce
	source.Watch(ctx, func(text PolicyText) {
		if text.equal(last) || ctx.Err() != nil {
			return
		}
		text.catalog, text.preset = last.catalog, last.preset
		last = text
		next, plain := c.vet(klog.FromContext(ctx), text)
		if next == nil {
			return
		}
		*inForce = text
		c.do(func() {
			if next.DryRun != c.planner.Policy().DryRun && !c.options.DryRun {
				c.loop.retired = true
				stop(ErrDryRunChanged)
			} else {
				c.setPolicy(next, plain)
			}
		})
	})
	if cause := context.Cause(ctx); errors.Is(cause, ErrDryRunChanged) {
		return cause
	}
	return nil
}

// vet loads an edit and reports its problems. It returns the policy and its plain form, or nil.
func (c *Controller) vet(log klog.Logger, text PolicyText) (*policy.Policy, string) {
	next, problems := text.Load()
	lines := make([]string, len(problems))
	for i, problem := range problems {
		lines[i] = problem.String()
		log.Info(lines[i])
	}
	if next != nil {
		plain, err := policy.Marshal(next, text.strategies())
		if err == nil {
			return next, string(plain)
		}
		lines = append(lines, err.Error())
	}
	log.Error(nil, "The edited policy can't be used, so the last good one stays in force", "policy", text.name)
	c.do(func() { c.report.policyProblems, c.report.gaugesStale = strings.Join(lines, "\n"), true })
	return nil, ""
}

// setPolicy puts a policy in force. Moves in flight, back-off and buckets carry over.
func (c *Controller) setPolicy(next *policy.Policy, plain string) {
	c.report.policyProblems, c.report.gaugesStale = "", true
	if plain == c.options.Published.Policy {
		c.report.log.Info("Policy reloaded, and it means what it did before")
		return
	}
	c.report.log.Info("Policy reloaded")
	c.planner.SetPolicy(next)
	c.resample()
	c.report.NotifyFailures(next.FailureEvents)
	c.options.Published.Policy = plain
	c.forgetHolds()
	c.changedState()
	if c.Ready() {
		c.auditPolicy()
	}
	c.queueFullPass(move.PolicyReloaded)
}

// auditPolicy warns of the settings that, in this cluster, don't do what they seem to.
func (c *Controller) auditPolicy() {
	var labels []map[string]string
	for _, node := range c.cluster.Nodes() {
		labels = append(labels, node.Labels)
	}
	optedIn := func(namespace string) bool { return c.planner.ModeOf(namespace) != planner.Off }
	for _, problem := range c.planner.Policy().Audit(slices.Values(labels), optedIn) {
		c.report.log.Info(problem.String())
	}
}
