package evictor

import (
	"errors"
	"net"
	"net/http"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"reseat.dev/reseat/internal/move"
)

// Verdict is what became of a request.
type Verdict string

// The verdicts.
const (
	// Accepted means that the pod is leaving, or has been marked to.
	Accepted Verdict = "Accepted"
	// Background means that a webhook said no, but will remove the pod itself.
	Background Verdict = "Background"
	// Gone means that the pod had left already.
	Gone Verdict = "Gone"
	// Refused means that the pod stays.
	Refused Verdict = "Refused"
	// Unknown means that no answer came: the pod may or may not be leaving.
	Unknown Verdict = "Unknown"
)

// Answer is the API server's response to a move.
type Answer struct {
	Verdict Verdict
	// Hold says what went wrong, if the verdict is Refused or Unknown.
	Hold *move.Hold
	// RetryAfter is how long the server asked to be left alone, or zero.
	RetryAfter time.Duration
}

// Only their messages tell these answers apart.
const (
	evacuationMessage     = "Eviction triggered evacuation" // KubeVirt's webhook
	severalBudgetsMessage = "more than one PodDisruptionBudget"
	budgetMessage         = "pdb disruptions allowed is negative"
	backlogMessage        = "too many evictions not confirmed by PDB controller"
	otherUIDMessage       = "UID in "
)

func answerTo(m *move.Move, err error) Answer {
	var failure *apierrors.StatusError
	var network *net.OpError
	switch {
	case err == nil:
		return Answer{Verdict: Accepted}
	case errors.As(err, &failure):
		return answerToStatus(m, failure)
	case errors.As(err, &network) && network.Op == "dial":
		return Answer{Verdict: Refused, Hold: move.Holdf(move.EvictionRefused, move.OnCalm, "the API server can't be reached: %v", network)}
	default:
		return unknown(err)
	}
}

func unknown(err error) Answer {
	return Answer{Verdict: Unknown, Hold: move.Holdf(move.EvictionRefused, 0, "the API server gave no clear answer: %v", err)}
}

func answerToStatus(m *move.Move, err *apierrors.StatusError) Answer {
	says := func(text string) bool { return strings.Contains(err.ErrStatus.Message, text) }
	answer := Answer{Verdict: Refused}
	if seconds, ok := apierrors.SuggestsClientDelay(err); ok {
		answer.RetryAfter = time.Duration(seconds) * time.Second
	}
	budget, overBudget := apierrors.StatusCause(err, policyv1.DisruptionBudgetCause)
	switch code := err.ErrStatus.Code; {
	case says(evacuationMessage):
		return Answer{Verdict: Background}
	case isGone(err), apierrors.IsConflict(err) && says(otherUIDMessage):
		return Answer{Verdict: Gone}
	case overBudget:
		answer.Hold = move.Holdf(move.DisruptionBudget, move.OnBudget, "%s", budget.Message)
	case says(severalBudgetsMessage):
		answer.Hold = move.Holdf(move.DisruptionBudget, move.OnBudget, "several disruption budgets select the pod, so the API server evicts it under none").
			Fixf("change the budgets' selectors so that only one selects the pod")
	case says(budgetMessage), says(backlogMessage):
		answer.Hold = move.Holdf(move.DisruptionBudget, move.OnBudget, "%v", err)
	case apierrors.HasStatusCause(err, corev1.NamespaceTerminatingCause):
		answer.Hold = move.Holdf(move.EvictionRefused, 0, "the namespace is being deleted")
	case code == http.StatusGatewayTimeout, code == http.StatusBadGateway, apierrors.IsServerTimeout(err), says("etcdserver:"):
		// Whoever gave up waiting doesn't know how the request ended.
		return unknown(err)
	default:
		answer.Hold = move.Holdf(move.EvictionRefused, 0, "%v", err)
		if code == http.StatusForbidden && says("cannot ") && !says("admission webhook") {
			answer.Hold.Fix = "grant reseat " + rightFor(m.Method)
		}
	}
	return answer
}

// isGone tells a missing pod from a proxy's own 404, and spots the patch that
// met another pod of the same name.
func isGone(err *apierrors.StatusError) bool {
	if apierrors.IsNotFound(err) {
		return !apierrors.IsUnexpectedServerError(err)
	}
	details := err.ErrStatus.Details
	return apierrors.IsInvalid(err) && details != nil &&
		slices.ContainsFunc(details.Causes, func(cause metav1.StatusCause) bool { return cause.Field == "metadata.uid" })
}

func rightFor(method move.Method) string {
	switch method {
	case move.Delete:
		return "delete on pods"
	case move.SoftEvict:
		return "patch on pods"
	default:
		return "create on pods/eviction"
	}
}
