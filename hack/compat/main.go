// Command compat checks that every name in the last release still exists. It lists
// the names in the checkout, and compares them with the lists in released/.
// Run it from the top folder, as make compat does.
package main

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// A list is one kind of name that users rely on.
type list struct {
	file    string
	collect func() ([]string, error)
}

var lists = []list{
	{"go.txt", goNames},
	{"json.txt", jsonFields},
	{"commands.txt", commands},
	{"chart.txt", chartValues},
	{"metrics.txt", metrics},
	{"routes.txt", routes},
	{"log.txt", logKeys},
}

func main() {
	dir := flag.String("released", "hack/compat/released", "folder of the release's lists")
	update := flag.Bool("update", false, "rewrite the lists from the checkout")
	flag.Parse()

	act := list.check
	if *update {
		act = list.write
	}
	var errs []error
	for _, l := range lists {
		errs = append(errs, act(l, *dir))
	}
	if err := errors.Join(errs...); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

// names returns the checkout's names, sorted. Finding none means that the way of
// collecting them has broken.
func (l list) names() ([]string, error) {
	names, err := l.collect()
	if err == nil && len(names) == 0 {
		err = errors.New("found none")
	}
	if err != nil {
		return nil, fmt.Errorf("collecting the names for %s: %w", l.file, err)
	}
	slices.Sort(names)
	return slices.Compact(names), nil
}

func (l list) write(dir string) error {
	names, err := l.names()
	if err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(dir, l.file), []byte(strings.Join(names, "\n")+"\n"), 0o644)
}

// check lets names be added, and none be removed.
func (l list) check(dir string) error {
	names, err := l.names()
	if err != nil {
		return err
	}
	path := filepath.Join(dir, l.file)
	released, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	gone := slices.DeleteFunc(strings.Split(strings.TrimSpace(string(released)), "\n"), func(name string) bool {
		_, found := slices.BinarySearch(names, name)
		return found
	})
	if len(gone) > 0 {
		return fmt.Errorf("the release had these, and users may rely on them (%s):\n  %s", path, strings.Join(gone, "\n  "))
	}
	return nil
}
