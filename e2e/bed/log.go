package bed

import (
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"
)

// A Log collects what a program writes.
type Log struct {
	mu      sync.Mutex
	lines   []Line
	partial string
}

// A Line is one line of a log.
type Line struct {
	// At is when the line arrived.
	At   time.Time
	Text string

	unquoted string
}

var unquoter = strings.NewReplacer(`\"`, "", `"`, "")

// Write implements io.Writer.
func (l *Log) Write(data []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	pieces := strings.Split(l.partial+string(data), "\n")
	l.partial = pieces[len(pieces)-1]
	for _, text := range pieces[:len(pieces)-1] {
		l.lines = append(l.lines, Line{At: time.Now(), Text: text, unquoted: unquoter.Replace(text)})
	}
	return len(data), nil
}

// Lines returns the lines that have all the parts. Quotes are ignored, so reason=Paused finds reason="Paused".
func (l *Log) Lines(parts ...string) []Line {
	l.mu.Lock()
	lines := slices.Clone(l.lines)
	l.mu.Unlock()
	for _, part := range parts {
		part = unquoter.Replace(part)
		lines = slices.DeleteFunc(lines, func(line Line) bool { return !strings.Contains(line.unquoted, part) })
	}
	return lines
}

func (l *Log) String() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	var text strings.Builder
	for _, line := range l.lines {
		text.WriteString(line.Text + "\n")
	}
	return text.String() + l.partial
}

var keyValuePattern = regexp.MustCompile(`(\w+)=("(?:[^"\\]|\\.)*"|\S*)`)

// Get returns the value of a key in a line of klog's text format, or "" if it has none.
func (l Line) Get(key string) string {
	for _, match := range keyValuePattern.FindAllStringSubmatch(l.Text, -1) {
		if match[1] != key {
			continue
		}
		if value, err := strconv.Unquote(match[2]); err == nil {
			return value
		}
		return match[2]
	}
	return ""
}
