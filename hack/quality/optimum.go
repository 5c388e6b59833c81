package main

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// program writes the scene as a mixed-integer program in the LP format. Pods of one size are alike, so it counts
// those that leave and enter each node. A move is direct: its pod fits where it goes before any other has left.
// With atLeast below zero it places the most Pending pods, and otherwise that many in the fewest moves.
func (s *scene) program(atLeast int) string {
	var sizes []amount
	for _, n := range s.Nodes {
		sizes = append(sizes, n.Pods...)
	}
	sizes, wanted := distinct(sizes), distinct(s.Pending)
	var rows, bounds, variables, moves, placed strings.Builder
	balance, demand := make([]string, len(sizes)), make([]string, len(wanted))
	for i, n := range s.Nodes {
		var before, after [len(amount{})]string
		variable := func(kind string, index, most int, size amount, sign string) string {
			name := fmt.Sprintf("%s%d_%d", kind, i, index)
			fmt.Fprintf(&bounds, " 0 <= %s <= %d\n", name, most)
			fmt.Fprintf(&variables, " %s\n", name)
			for r, need := range size {
				if after[r] += fmt.Sprintf(" %s %d %s", sign, need, name); kind == "enter" {
					before[r] += fmt.Sprintf(" + %d %s", need, name)
				}
			}
			return name
		}
		for j, size := range sizes {
			if have := count(n.Pods, size); have > 0 {
				name := variable("leave", j, have, size, "-")
				balance[j] += " - " + name
				moves.WriteString(" + " + name)
			}
			if n.used().plus(size).within(n.Size) {
				balance[j] += " + " + variable("enter", j, maxPods, size, "+")
			}
		}
		for j, size := range wanted {
			if size.within(n.Size) {
				name := variable("place", j, count(s.Pending, size), size, "+")
				demand[j] += " + " + name
				placed.WriteString(" + " + name)
			}
		}
		for r, used := range n.used() {
			for _, row := range []string{before[r], after[r]} {
				if row != "" {
					fmt.Fprintf(&rows, "%s <= %d\n", row, n.Size[r]-used)
				}
			}
		}
	}
	for _, row := range balance {
		fmt.Fprintf(&rows, "%s = 0\n", row)
	}
	for j, row := range demand {
		fmt.Fprintf(&rows, "%s <= %d\n", row, count(s.Pending, wanted[j]))
	}
	objective := "Maximize\n" + placed.String()
	if atLeast >= 0 {
		objective = "Minimize\n" + moves.String()
		fmt.Fprintf(&rows, "%s >= %d\n", placed.String(), atLeast)
	}
	return objective + "\nSubject To\n" + rows.String() + "Bounds\n" + bounds.String() + "General\n" + variables.String() + "End\n"
}

const maxPods = 110

func distinct(all []amount) []amount {
	return slices.Compact(slices.SortedFunc(slices.Values(all), func(a, b amount) int { return slices.Compare(a[:], b[:]) }))
}

func count(pods []amount, size amount) int {
	return len(slices.DeleteFunc(slices.Clone(pods), func(pod amount) bool { return pod != size }))
}

var errNoBound = errors.New("HiGHS ran out of time before it proved a bound")

var dualBound = regexp.MustCompile(`Dual bound\s+(-?[\d.e+]+)`)

// solve returns the bound that HiGHS has proved, and whether it also found a solution that reaches it.
func solve(ctx context.Context, highs, program string, seconds int) (bound int, reached bool, err error) {
	dir, err := os.MkdirTemp("", "reseat-quality-")
	if err != nil {
		return 0, false, err
	}
	defer os.RemoveAll(dir)
	if err := os.WriteFile(filepath.Join(dir, "case.lp"), []byte(program), 0o600); err != nil {
		return 0, false, err
	}
	command := exec.CommandContext(ctx, highs, "--time_limit", strconv.Itoa(seconds), "case.lp")
	command.Dir = dir
	out, err := command.CombinedOutput() // running out of time is an exit code too
	match := dualBound.FindSubmatch(out)
	if match == nil && bytes.Contains(out, []byte("Time limit reached")) {
		return 0, false, errNoBound
	} else if match == nil {
		return 0, false, fmt.Errorf("HiGHS proved no bound: %w: %s", cmp.Or(err, io.ErrUnexpectedEOF), out)
	}
	value, err := strconv.ParseFloat(string(match[1]), 64)
	const noise = 1e-4
	if bound = int(math.Ceil(value - noise)); strings.HasPrefix(program, "Maximize") {
		bound = int(math.Floor(value + noise))
	}
	return bound, regexp.MustCompile(`Status\s+Optimal`).Match(out), err
}
