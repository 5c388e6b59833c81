package main

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

// figures are one shape's, by trial and name.
type figures map[string]float64

// results are by shape.
type results map[string]figures

var rows = []struct{ figure, title string }{
	{"reseat peak", "Peak memory, MiB"},
	{"reseat start peak", "… by the end of the first pass"},
	{"paged start peak", "… the same with streaming lists off"},
	{"reseat relist peak", "… after a relist"},
	{"every start peak", "… with eleven strategies"},
	{"measured peak", "… with measured usage"},
	{"cost peak", "… while consolidating"},
	{"cost emptied", "… nodes emptied in that time"},
	{"room peak", "… while making room"},
	{"floor start peak", "… of the bare cache"},
	{"floor start CPU", "CPU of the bare cache to sync, s"},
	{"throttled start CPU", "CPU to sync and make a full pass, up to the throttle, s"},
	{"throttled start ratio", "… as a ratio to the bare cache"},
	{"reseat start CPU", "CPU to sync, make a full pass and finish all its moves, s"},
	{"reseat start evictions", "… evictions in that"},
	{"reseat start ratio", "… as a ratio to the bare cache"},
	{"paged start ratio", "… the ratio with streaming lists off"},
	{"every start ratio", "… the ratio with eleven strategies"},
	{"every start evictions", "… evictions in that"},
	{"packing start ratio", "… the ratio with HighNodeUtilization"},
	{"packing start evictions", "… evictions in that"},
	{"measured start ratio", "… the ratio with LowNodeLoad"},
	{"measured start evictions", "… evictions in that"},
	{"measured poll CPU", "CPU for each sample of measured usage, ms"},
	{"reseat first eviction CPU", "CPU for a taint that is lifted at its first eviction, ms"},
	{"reseat taint CPU", "CPU for a taint until its node is empty, ms"},
	{"reseat taint evictions", "… evictions in that"},
	{"calls taint CPU", "… of the bare cache, making the same calls with no decision, ms"},
	{"reseat latency p50", "Taint to first eviction, median, ms"},
	{"reseat latency p99", "… p99"},
	{"passes latency p99", "… p99 during full passes"},
	{"refill latency p99", "… p99 while a drained node is open again"},
	{"measured latency p99", "… p99 while sampling usage"},
	{"cost latency p99", "… p99 while consolidating"},
	{"room latency p99", "… p99 during searches for room"},
	{"room first eviction", "Pending pod to first eviction, ms"},
	{"webhook review p50", "Webhook's answer at 200 pods a second during full passes, median, ms"},
	{"webhook review p99", "… p99"},
	{"reseat join", "Fifty nodes settled to first decision, ms"},
	{"reseat churn CPU", "CPU under churn, % of a core"},
	{"every churn CPU", "… with eleven strategies, and pods held for want of room"},
	{"reseat rest CPU", "CPU at rest, % of a core"},
	{"room rest CPU", "… with 10,000 Pending pods that can never fit"},
	{"reseat rest calls", "Calls at rest that aren't watches"},
	{"peer peak", "Peer: peak memory, MiB"},
	{"peer start CPU", "Peer: CPU to sync, make a full pass and finish its moves, s"},
	{"peer start ratio", "… as a ratio to the bare cache"},
	{"peer taint CPU", "Peer: CPU for a taint until its node is empty, ms"},
	{"peer latency p99", "Peer: taint to first eviction, ms"},
	{"peer churn CPU", "Peer: CPU under churn, % of a core"},
}

func format(value float64) string {
	if value >= 20 || value == float64(int(value)) {
		return strconv.FormatFloat(value, 'f', 0, 64)
	}
	return strconv.FormatFloat(value, 'g', 2, 64)
}

// table sets out the standard or the awkward shapes in Markdown.
func (r results) table(standard bool) string {
	var columns []string
	for _, s := range shapes {
		if len(r[s.name]) > 0 && s.standard == standard {
			columns = append(columns, s.name)
		}
	}
	if len(columns) == 0 {
		return ""
	}
	lines := []string{"| | " + strings.Join(columns, " | ") + " |", "|---|" + strings.Repeat("--:|", len(columns))}
	for _, row := range rows {
		cells := make([]string, len(columns))
		for i, column := range columns {
			if value, ok := r[column][row.figure]; ok {
				cells[i] = format(value)
			}
		}
		if slices.Max(cells) != "" {
			lines = append(lines, "| "+row.title+" | "+strings.Join(cells, " | ")+" |")
		}
	}
	return "\n" + strings.Join(lines, "\n") + "\n"
}

func (r results) publish(folder string) error {
	tables := r.table(true) + r.table(false)
	fmt.Printf("%s\nThe figures, the plot and the logs are in %s.\n", tables, folder)
	if err := os.WriteFile(filepath.Join(folder, "figures.md"), []byte(tables), 0o600); err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(folder, "performance.svg"), []byte(r.plot()), 0o600)
}
