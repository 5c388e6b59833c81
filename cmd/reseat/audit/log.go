package audit

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"time"

	"k8s.io/utils/lru"

	"reseat.dev/reseat/internal/move"
)

const (
	// longestLine is far more than any line that a report reads.
	longestLine = 1 << 20
	// podsRemembered bounds the memory that keeps a line or a move from being counted twice.
	podsRemembered = 100_000
	// longestDowntime is beyond any deadline, so a line with more is damaged.
	longestDowntime = 30 * 24 * time.Hour
)

// line is the part of a log line that docs/observability.md promises.
type line struct {
	Time time.Time `json:"time"`
	Msg  string    `json:"msg"`
	Pod  struct {
		Namespace string `json:"namespace"`
		Name      string `json:"name"`
	} `json:"pod"`
	Workload string       `json:"workload"`
	Strategy string       `json:"strategy"`
	Outcome  move.Outcome `json:"outcome"`
	Revises  move.Outcome `json:"revises"`
	Downtime float64      `json:"downtimeSeconds"`
	Reason   move.Reason  `json:"reason"`
	Detail   string       `json:"detail"`
}

// Log sums up one or more of the controller's JSON logs.
type Log struct {
	*ledger
	// reported has the pods of a dry run, which reports a move again after a restart or a change to its nodes.
	reported *lru.Cache
	// seen has the lines that were counted, since logs may overlap. halves has the moves of which only one line has come.
	seen, halves *lru.Cache
	// first is the time of the earliest line, and started that of the earliest start.
	first, started   time.Time
	read, unreadable int
	// nameless counts the moves that were logged by a reseat that did not name their workloads.
	nameless int
}

// NewLog returns one that has read nothing.
func NewLog(source string, filter Filter) *Log {
	return &Log{ledger: newLedger(source, filter), reported: lru.New(podsRemembered), seen: lru.New(podsRemembered), halves: lru.New(podsRemembered)}
}

// Read takes a log of any length. What comes before a line's JSON is passed over, such as kubectl's --prefix.
func (l *Log) Read(from io.Reader) error {
	reader := bufio.NewReaderSize(from, longestLine)
	for {
		text, err := reader.ReadSlice('\n')
		if len(bytes.TrimSpace(text)) > 0 {
			l.parse(text[max(0, bytes.IndexByte(text, '{')):])
		}
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil && !errors.Is(err, bufio.ErrBufferFull) {
			return err
		}
	}
}

func (l *Log) parse(text []byte) {
	var entry line
	// Other lines use some of these keys for other types.
	err := json.Unmarshal(text, &entry)
	if entry.Msg == "" || entry.Time.IsZero() || err != nil && !errors.As(err, new(*json.UnmarshalTypeError)) {
		l.unreadable++
		return
	}
	if entry.Msg == "Move ended" && (err != nil || entry.Outcome == "") || entry.Downtime < 0 || entry.Downtime > longestDowntime.Seconds() {
		l.unreadable++
		return
	}
	l.read, l.first = l.read+1, move.Earliest(l.first, entry.Time)
	of := subject{entry.Pod.Namespace, cmp.Or(entry.Workload, "(unknown)"), entry.Strategy}
	switch counts := func() bool { return l.isNew(&entry) && l.takes(of.namespace, entry.Time) }; entry.Msg {
	case "Watching the cluster":
		l.started = move.Earliest(l.started, entry.Time)
	case "Moving pod", "Eviction got no clear answer, so the pod will tell":
		if entry.Workload == "" {
			l.nameless, of.strategy = l.nameless+1, "(unknown)" // its end names no strategy
		}
		if counts() && l.begins(&entry) {
			l.count(of, "", unfinished, 0)
		}
	case "Move ended":
		if of.strategy = cmp.Or(of.strategy, "(unknown)"); counts() {
			l.count(of, l.ends(&entry), entry.Outcome, entry.Downtime)
		}
	case "Would move pod":
		if _, again := l.reported.Get(entry.Pod); !again && counts() {
			l.reported.Add(entry.Pod, nil)
			l.count(of, "", wouldMove, entry.Downtime)
		}
	case "Holding pod":
		if !entry.Reason.Passing() && counts() {
			l.hold(of.namespace, entry.Reason, entry.Detail)
		}
	}
}

func (l *Log) isNew(entry *line) bool {
	key := fmt.Sprint(entry.Time.UnixNano(), entry.Msg, entry.Pod, entry.Reason, entry.Outcome)
	_, again := l.seen.Get(key)
	l.seen.Add(key, nil)
	return !again
}

// half is the one line that has come of a move. After a failover its end may be read first, from the other replica's log.
type half struct{ endedAt time.Time }

// begins reports whether the line starts a move that is not counted yet. A second try at an eviction does not.
func (l *Log) begins(entry *line) bool {
	known, _ := l.halves.Get(entry.Pod)
	h, has := known.(half)
	if has && !h.endedAt.IsZero() && !h.endedAt.Before(entry.Time) {
		l.halves.Remove(entry.Pod)
		return false
	}
	l.halves.Add(entry.Pod, half{})
	return !has || !h.endedAt.IsZero()
}

// ends returns the outcome under which the line's move is counted so far, or "".
func (l *Log) ends(entry *line) move.Outcome {
	if entry.Revises != "" {
		return entry.Revises
	}
	if known, _ := l.halves.Get(entry.Pod); known == (half{}) {
		l.halves.Remove(entry.Pod)
		return unfinished
	}
	l.halves.Add(entry.Pod, half{entry.Time})
	return ""
}

// Report returns the sum of all that has been read.
func (l *Log) Report() (*Report, error) {
	if l.read == 0 {
		return nil, errors.New("found no line of reseat's JSON log: run the controller with --logging-format=json, which is the chart's logging.format, and pass the log as it is written: one object a line")
	}
	lacks := func(format string, args ...any) {
		l.report.Incomplete = append(l.report.Incomplete, fmt.Sprintf(format, args...))
	}
	// A few lines come before the one that tells of the start.
	const startUp = 10 * time.Minute
	if begins := l.first.UTC().Format(time.RFC3339); l.first.After(l.Since) && !l.Since.IsZero() {
		lacks("the log begins only at %s", begins)
	} else if l.Since.IsZero() && (l.started.IsZero() || l.started.Sub(l.first) > startUp) {
		lacks("the log begins at %s, when the controller was already running", begins)
	}
	if l.unreadable > 0 {
		lacks("%d of %d lines could not be read", l.unreadable, l.read+l.unreadable)
	}
	if l.nameless > 0 {
		lacks("%d moves were logged by an earlier reseat, which gave no workload and no downtime", l.nameless)
	}
	return l.close(), nil
}
