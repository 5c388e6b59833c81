package controller

import (
	"context"
	"os"
	"path/filepath"
	"sync"
	"testing"
	"time"
)

func TestPolicyFileSeesEveryWayOfEditing(t *testing.T) {
	type files struct{ write, link, rename func(a, b string) }
	for name, tc := range map[string]struct{ create, edit func(f files, text string) }{
		"a write in place": {
			func(f files, text string) { f.write("etc/policy.yaml", text) },
			func(f files, text string) { f.write("etc/policy.yaml", text) },
		},
		"an editor's rename": {
			func(f files, text string) { f.write("etc/policy.yaml", text) },
			func(f files, text string) { f.write("etc/new", text); f.rename("etc/new", "etc/policy.yaml") },
		},
		"the kubelet's swap": {
			func(f files, text string) {
				f.write("etc/..0/policy.yaml", text)
				f.link("..0", "etc/..data")
				f.link("..data/policy.yaml", "etc/policy.yaml")
			},
			func(f files, text string) {
				f.write("etc/.."+text+"/policy.yaml", text)
				f.link(".."+text, "etc/..data_tmp")
				f.rename("etc/..data_tmp", "etc/..data")
			},
		},
		"a link to another folder": {
			func(f files, text string) { f.write("git/p.yaml", text); f.link("../git/p.yaml", "etc/policy.yaml") },
			func(f files, text string) { f.write("git/new", text); f.rename("git/new", "git/p.yaml") },
		},
		"a folder that is replaced": {
			func(f files, text string) { f.write("etc/policy.yaml", text) },
			func(f files, text string) { f.rename("etc", "etc."+text); f.write("etc/policy.yaml", text) },
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			root := t.TempDir()
			must := func(err error) {
				if err != nil {
					t.Fatal(err)
				}
			}
			at := func(path string) string {
				must(os.MkdirAll(filepath.Join(root, filepath.Dir(path)), 0o700))
				return filepath.Join(root, path)
			}
			f := files{
				write:  func(path, text string) { must(os.WriteFile(at(path), []byte(text), 0o600)) },
				link:   func(target, path string) { must(os.Symlink(target, at(path))) },
				rename: func(from, to string) { must(os.Rename(at(from), at(to))) },
			}
			tc.create(f, "first")
			await := watchFile(t, at("etc/policy.yaml"))
			await("first")
			for _, text := range []string{"second", "third"} { // the watch must outlive the first edit
				tc.edit(f, text)
				await(text)
			}
		})
	}
}

// watchFile returns a function that waits until the file is reported to hold a text.
func watchFile(t *testing.T, path string) (await func(text string)) {
	ctx, stop := context.WithCancel(t.Context())
	seen := make(chan string)
	var watching sync.WaitGroup
	watching.Go(func() {
		PolicyFile(path).Watch(ctx, func(text PolicyText) {
			select {
			case seen <- text.data[""]:
			case <-ctx.Done():
			}
		})
	})
	t.Cleanup(func() { stop(); watching.Wait() })
	return func(want string) {
		t.Helper()
		for timeout := time.After(time.Minute); ; {
			select {
			case text := <-seen:
				if text == want {
					return
				}
			case <-timeout:
				t.Fatalf("the file was never reported to hold %q", want)
			}
		}
	}
}
