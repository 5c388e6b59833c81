package main

import (
	"fmt"
	"os"
	"slices"
	"strings"

	"golang.org/x/term"
)

// A colour is the parameter of an ANSI escape.
type colour int

const (
	bold  colour = 1
	dim   colour = 2
	red   colour = 31
	green colour = 32
	cyan  colour = 36
)

// A screen prints lines that stay. On a terminal it also keeps a panel below them, which it redraws in place.
type screen struct {
	out              *os.File
	terminal, colour bool
	panel            []string
}

func newScreen(out *os.File) *screen {
	terminal := term.IsTerminal(int(out.Fd())) && os.Getenv("TERM") != "dumb"
	return &screen{out: out, terminal: terminal, colour: terminal && os.Getenv("NO_COLOR") == ""}
}

func (s *screen) paint(c colour, text string) string {
	if !s.colour {
		return text
	}
	return fmt.Sprintf("\x1b[%dm%s\x1b[0m", c, text)
}

func (s *screen) print(lines ...string) { s.draw(lines, s.panel) }

// show replaces the panel. Its lines must be narrower than the terminal.
func (s *screen) show(panel []string) {
	if s.terminal && !slices.Equal(panel, s.panel) {
		s.draw(nil, panel)
	}
}

// draw writes once, so that nothing flickers.
func (s *screen) draw(lines, panel []string) {
	var frame strings.Builder
	if len(s.panel) > 0 {
		fmt.Fprintf(&frame, "\r\x1b[%dA\x1b[J", len(s.panel))
	}
	for _, line := range slices.Concat(lines, panel) {
		frame.WriteString(line + "\n")
	}
	s.panel = panel
	fmt.Fprint(s.out, frame.String())
}
