package app

import (
	"strings"
	"testing"
	"time"
)

func TestLogFormats(t *testing.T) {
	for format, want := range map[string]string{
		"text": `"shown" took="1.5s" note="a\x1b"`,
		"json": `"level":"DEBUG","msg":"shown","took":"1.5s","note":"a\u001b"}`,
	} {
		var out strings.Builder
		logger, err := (&logging{verbosity: 2, format: format}).logger(&out)
		if err != nil {
			t.Fatal(err)
		}
		logger.V(2).Info("shown", "took", 1500*time.Millisecond, "note", "a\x1b")
		logger.V(3).Info("hidden")
		if got := out.String(); !strings.HasSuffix(got, want+"\n") {
			t.Errorf("%s: got %s, want it to end in %s", format, got, want)
		}
	}
	for _, bad := range []logging{{format: "xml"}, {format: "text", verbosity: -1}} {
		if _, err := bad.logger(&strings.Builder{}); err == nil {
			t.Errorf("%+v was accepted", bad)
		}
	}
}

func TestAValueOfSeveralLinesStaysTextInTheLog(t *testing.T) {
	var out strings.Builder
	logger, err := (&logging{format: "text"}).logger(&out)
	if err != nil {
		t.Fatal(err)
	}
	logger.Info("Paused", "reason", "a\x1b[2J\r\nI0101 forged\u202e")
	if got := out.String(); !strings.Contains(got, "\ta\\x1b[2J\\r\n\tI0101 forged\\u202e\n") {
		t.Errorf("got %q", got)
	}
}
