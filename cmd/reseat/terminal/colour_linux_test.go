package terminal

import (
	"os"
	"strings"
	"testing"
)

func TestColourNeedsATerminalAndNoObjection(t *testing.T) {
	tty, err := os.OpenFile("/dev/ptmx", os.O_RDWR, 0) // a fresh pseudo-terminal
	if err != nil {
		t.Fatal(err)
	}
	defer tty.Close()
	t.Setenv("TERM", "xterm")
	t.Setenv("NO_COLOR", "")
	if !Colourful(tty) || Colourful(&strings.Builder{}) {
		t.Error("want colour on the terminal, and only there")
	}
	if t.Setenv("NO_COLOR", "1"); Colourful(tty) {
		t.Error("want no colour with NO_COLOR")
	}
}
