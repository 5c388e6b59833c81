package controller

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"reseat.dev/reseat/controller/status"
	"reseat.dev/reseat/internal/cluster"
)

// maxNamed is how many things a banner lists.
const maxNamed = 5

// banners are the states that the page tells of, the most important first.
func (c *Controller) banners(now time.Time) []status.Banner {
	var banners []status.Banner
	add := func(banner status.Banner) { banners = append(banners, banner) }
	if c.cache != cacheCurrent {
		add(status.Banner{Kind: status.WatchesBroken, Detail: "What you see may be out of date. Nothing is evicted until the API server is back."})
	}
	if c.pause.phase == pauseLost && c.cache == cacheCurrent {
		add(status.Banner{Kind: status.StateUnreadable, Detail: "Nothing is evicted, because reseat can't read whether it is paused. " + c.pause.fault.Error()})
	}
	if c.tracker.Limiter().Breaker.Open() {
		causes := c.tracker.BreakerCauses()
		detail := "Ready pods stay, because replacements keep failing. Mend what stops them, or resume.\n" + strings.Join(causes[:min(len(causes), maxNamed)], "\n")
		add(status.Banner{Kind: status.Tripped, Detail: detail, Command: "reseat resume"})
	}
	if obstacle := c.tracker.PinObstacle(now); obstacle != nil && c.pins() && c.leadership != nil {
		add(status.Banner{Kind: status.PinsFailing, Detail: "Landings are only predicted, because " + obstacle.Detail + ".", Until: obstacle.Until})
	}
	if c.report.policyProblems != "" {
		add(status.Banner{Kind: status.PolicyRejected, Detail: "The last good policy stays in force.\n" + c.report.policyProblems})
	}
	if pause := c.pause.last; pause != nil && pause.Paused {
		detail := fmt.Sprintf("Nothing is evicted. Paused by %s", cmp.Or(pause.By, "someone"))
		if pause.Reason != "" {
			detail += ": " + pause.Reason
		}
		add(status.Banner{Kind: status.Paused, Detail: detail, Command: "reseat resume", Since: pause.PausedAt})
	}
	if len(c.report.advice.sentences) > 0 && c.leadership != nil {
		add(status.Banner{Kind: status.OutOfBalance, Detail: strings.Join(c.report.advice.sentences, "\n"), Command: "reseat plan"})
	}
	if c.leadership == nil {
		add(c.candidacy.Load().banner())
	}
	if c.report.namespaces.optedIn == 0 {
		add(status.Banner{Kind: status.NoNamespace, Detail: "Nothing will move until one does.", Command: OptInCommand})
	}
	if c.planner.DryRun() {
		add(status.Banner{Kind: status.DryRun, Detail: "These are the moves that reseat would make. It writes nothing."})
	} else if names := c.report.namespaces.dryRun; len(names) > 0 {
		add(status.Banner{Kind: status.PartDryRun, Detail: "Moves are shown and not made in " + nameSome(names) + ", where " + cluster.MarkEnabled + " is dry-run."})
	}
	policy := c.planner.Policy()
	if opens := policy.Windows.NextOpen(now); opens.After(now) {
		held := "Optional moves wait"
		if policy.WindowsHoldRequiredMoves {
			held = "Every move waits"
		}
		add(status.Banner{Kind: status.OutsideWindow, Detail: fmt.Sprintf("%s for %s.", held, policy.Windows), Until: opens.Round(time.Second)})
	}
	return banners
}

func nameSome(names []string) string {
	if len(names) <= maxNamed {
		return strings.Join(names, ", ")
	}
	return fmt.Sprintf("%s and %d more", strings.Join(names[:maxNamed], ", "), len(names)-maxNamed)
}

// banner says why this process is not leading. Only a leader that has been seen to renew its Lease makes it a standby.
func (c *candidacy) banner() status.Banner {
	switch {
	case c == nil:
		return status.Banner{Kind: status.Starting, Detail: "reseat has read the cluster, and is about to begin."}
	case c.fault != nil:
		return status.Banner{Kind: status.Starting, Detail: "Nothing moves, because reseat can't take its Lease: " + c.fault.Error()}
	case c.renewed:
		return status.Banner{Kind: status.Standby, Detail: "The leader is " + c.holder + ". Moves and holds are on its page."}
	}
	return status.Banner{Kind: status.Starting, Detail: "The Lease was last held by " + c.holder + ". If that process has ended, this one leads once the Lease expires."}
}
