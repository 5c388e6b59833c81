package textutil

import "testing"

func TestClip(t *testing.T) {
	for text, want := range map[string]string{"abcdef": "abcdef", "abcdefg": "abc…", "éééé": "é…"} {
		if got := Clip(text, 6); got != want {
			t.Errorf("%q is clipped to %q, want %q", text, got, want)
		}
	}
}

func TestEditDistance(t *testing.T) {
	for other, want := range map[string]int{"node": 0, "nodes": 1, "nod": 1, "mode": 1, "ndoe": 1, "oned": 2, "": 4} {
		if got, back := EditDistance("node", other), EditDistance(other, "node"); got != want || back != want {
			t.Errorf("node and %q are %d apart, and %d the other way round; want %d", other, got, back, want)
		}
	}
}
