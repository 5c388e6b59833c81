package terminal

import (
	"fmt"
	"io"
	"time"
)

// Progress tells of slow work. Quick work goes unmentioned.
type Progress struct {
	out io.Writer
	// redraws says that one line is rewritten, where a log gets a line now and then.
	redraws bool
	due     time.Time
	showing bool
}

// NewProgress returns a Progress that starts to speak after a second.
func NewProgress(w io.Writer) *Progress {
	return &Progress{out: w, redraws: Is(w), due: time.Now().Add(time.Second)}
}

// Sayf reports how far the work has come.
func (p *Progress) Sayf(format string, args ...any) {
	now := time.Now()
	if now.Before(p.due) {
		return
	}
	text := Clean(fmt.Sprintf(format, args...))
	if p.redraws {
		p.due, p.showing = now.Add(100*time.Millisecond), true
		fmt.Fprint(p.out, "\r\x1b[K", text)
	} else {
		p.due = now.Add(5 * time.Second)
		fmt.Fprintln(p.out, text)
	}
}

// Clear takes the line off the terminal.
func (p *Progress) Clear() {
	if p.showing {
		p.showing = false
		fmt.Fprint(p.out, "\r\x1b[K")
	}
}
