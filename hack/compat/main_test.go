package main

import (
	"strings"
	"testing"
)

func TestOnlyARemovedNameFails(t *testing.T) {
	having := func(names ...string) list {
		return list{"names.txt", func() ([]string, error) { return names, nil }}
	}
	dir := t.TempDir()
	if err := having("b", "a").write(dir); err != nil {
		t.Fatal(err)
	}
	if err := having("c", "a", "b").check(dir); err != nil {
		t.Errorf("adding a name fails: %v", err)
	}
	if err := having("a", "bb").check(dir); err == nil || !strings.HasSuffix(err.Error(), ":\n  b") {
		t.Errorf("renaming b gives %v, want an error that lists only b", err)
	}
	if having("a").check(t.TempDir()) == nil {
		t.Error("a missing list passes")
	}
	if having().write(dir) == nil {
		t.Error("an empty list is written")
	}
}
