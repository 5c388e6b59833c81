package policy

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode"
)

// Severity says whether a policy with a Problem can still be used.
type Severity string

// A policy loads despite a Warning, and is refused for an Error.
const (
	Warning Severity = "warning"
	Error   Severity = "error"
)

// Problem is one mistake or surprise in a policy file.
type Problem struct {
	Severity Severity
	File     string
	// Line counts from the top of the file, also for a policy embedded in another
	// document. It is zero if the file could not be read.
	Line    int
	Message string
	Fix     string
}

// String formats the problem on one line, as a compiler would.
func (p Problem) String() string {
	where := p.File
	if p.Line > 0 {
		where += ":" + strconv.Itoa(p.Line)
	}
	return printable(fmt.Sprintf("%s: %s: %s; %s", where, p.Severity, p.Message, p.Fix))
}

// printable escapes what a terminal would act on, since messages quote the file.
func printable(s string) string {
	var b strings.Builder
	for _, r := range s {
		if unicode.IsPrint(r) {
			b.WriteRune(r)
		} else {
			b.WriteString(strings.Trim(strconv.QuoteRune(r), "'"))
		}
	}
	return b.String()
}

// Report collects what a Check finds. A field is named by its path from the
// arguments, such as "thresholds.cpu" or "nodePools.0.name"; the empty path is
// the arguments as a whole.
type Report struct {
	policy   *Policy
	findings []finding
}

type finding struct {
	severity            Severity
	field, message, fix string
}

// Refuse reports a mistake that makes the policy unusable.
func (r *Report) Refuse(field, message, fix string) {
	r.findings = append(r.findings, finding{Error, field, message, fix})
}

// Warn reports something that the author probably does not expect.
func (r *Report) Warn(field, message, fix string) {
	r.findings = append(r.findings, finding{Warning, field, message, fix})
}

// Differs records where reseat acts differently from the tool that a strategy comes from.
func (r *Report) Differs(how string) {
	if !slices.Contains(r.policy.Differences, how) {
		r.policy.Differences = append(r.policy.Differences, how)
	}
}

// Enabled reports whether any profile of the policy runs the named strategy.
func (r *Report) Enabled(strategy string) bool {
	return r.policy.Enables(strategy)
}

// NeedKubernetesMetrics turns on the metrics.k8s.io provider, for a strategy
// that has no other source.
func (r *Report) NeedKubernetesMetrics() {
	r.policy.Metrics.Kubernetes = true
}
