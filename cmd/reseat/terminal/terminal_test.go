package terminal

import (
	"encoding/json"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"sigs.k8s.io/yaml"
)

func TestOnlyThePrinterAddsEscapes(t *testing.T) {
	for colour, want := range map[bool]string{
		false: "né\\x1b[31m\\n  x\n\\u202e\\u009b  y\n",
		true:  "\x1b[1mné\\x1b[31m\\n\x1b[0m  x\n\\u202e\\u009b  y\n",
	} {
		var out strings.Builder
		p := NewPrinter(&out, colour)
		p.Table(0, []Row{{Bold.Text("né\x1b[31m\n"), Plain.Text("x")}, {Plain.Text("\u202e\u009b"), Plain.Text("y"), Plain.Text("")}})
		if err := p.Flush(); err != nil || out.String() != want {
			t.Errorf("with colour %t: got %q, %v, want %q", colour, out.String(), err, want)
		}
	}
}

func TestDocumentsKeepTheirText(t *testing.T) {
	const text = "a\x1b\x7f\u009b\u202e\n<é>"
	var asJSON, asYAML strings.Builder
	var fromJSON, fromYAML []string
	for _, err := range []error{
		WriteJSON(&asJSON, []string{text}), json.Unmarshal([]byte(asJSON.String()), &fromJSON),
		WriteYAML(&asYAML, []string{text}), yaml.Unmarshal([]byte(asYAML.String()), &fromYAML),
	} {
		if err != nil {
			t.Fatal(err)
		}
	}
	if fromJSON[0] != text || fromYAML[0] != text {
		t.Errorf("JSON gave back %q and YAML %q, want %q", fromJSON, fromYAML, text)
	}
}

func TestProgressSpeaksOnlyOfSlowWork(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var out strings.Builder
		progress := NewProgress(&out)
		for second := range 8 {
			progress.Sayf("at %d", second)
			time.Sleep(time.Second)
		}
		progress.Clear()
		if want := "at 1\nat 6\n"; out.String() != want {
			t.Errorf("got %q, want %q", out.String(), want)
		}
	})
}

func TestSuggest(t *testing.T) {
	names := []string{"shop/web-7d4b9-abcde", "shop/web-7d4b9-fghij", "worker-1", "worker-2", "db"}
	for typed, want := range map[string]string{
		"wroker-1":        "worker-1",
		"Worker-2":        "worker-2",
		"worker":          "worker-1 or worker-2",
		"web":             "shop/web-7d4b9-abcde or shop/web-7d4b9-fghij",
		"web-7d4b9-abcdx": "shop/web-7d4b9-abcde",
		"cache":           "",
		"":                "",
	} {
		if got := strings.TrimSuffix(strings.TrimPrefix(Suggest(typed, names), "; did you mean "), "?"); got != want {
			t.Errorf("for %q: got %q, want %q", typed, got, want)
		}
	}
}
