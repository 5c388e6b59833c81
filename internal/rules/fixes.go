package rules

import (
	"fmt"
	"strconv"
	"strings"

	"reseat.dev/reseat/internal/cluster"
	"reseat.dev/reseat/internal/move"
)

// inEvictor says how to give the evictor more arguments. Someone who has no policy gets a whole one.
func inEvictor(ctx *Context, args string) string {
	if ctx.Policy.IsDefault {
		return fmt.Sprintf("use the policy {preset: %s, profiles: [{pluginConfig: [{name: DefaultEvictor, args: {%s}}]}]}", ctx.Policy.Preset, args)
	}
	return fmt.Sprintf("add {%s} to DefaultEvictor's args", args)
}

// lifted names the entry of podProtections that would lift a protection.
func lifted(ctx *Context, hold *move.Hold, protection string) *move.Hold {
	return hold.Fixf("%s", inEvictor(ctx, "podProtections: {defaultDisabled: ["+protection+"]}"))
}

// added names the entry of podProtections that brought a protection.
func added(ctx *Context, hold *move.Hold, protection string, on move.Wake) *move.Hold {
	if hold.On = on; ctx.Policy.Preset != "" && protection == "StorageEnginePods" {
		return lifted(ctx, hold, protection)
	}
	return hold.Fixf("remove %s from DefaultEvictor's podProtections.extraEnabled", protection)
}

// template names where a pod's annotations must be changed for its replacement to have them too.
func template(pod *cluster.Pod) string {
	if pod.Bare() {
		return "the pod"
	}
	return "the pod template of " + pod.Workload().String()
}

// annotate says how to set an annotation.
func annotate(pod *cluster.Pod, key, value string) string {
	return fmt.Sprintf("annotate %s with %s: %q", template(pod), key, value)
}

func quoted(texts []string) string {
	parts := make([]string, len(texts))
	for i, text := range texts {
		parts[i] = strconv.Quote(text)
	}
	return strings.Join(parts, ", ")
}

// unannotate names both places, since reseat doesn't keep a template's annotations.
func unannotate(pod *cluster.Pod, mark string) string {
	if pod.Bare() {
		return "remove the annotation " + mark + " from the pod"
	}
	return "remove the annotation " + mark + " from " + template(pod) + ", or from the pod if only that has it"
}
