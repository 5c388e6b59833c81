package tools

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func widgetScript(version string) string { return "#!/bin/sh\necho widget v" + version + "\n" }

// widget is a bundle whose only official download is file, on a local server that holds files.
func widget(t *testing.T, file string, files map[string]string) bundle {
	t.Helper()
	t.Setenv("PATH", t.TempDir())
	t.Setenv(DirEnv, "")
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, ok := files[r.URL.Path[1:]]
		if !ok {
			w.WriteHeader(http.StatusNotFound)
		}
		fmt.Fprint(w, body)
	}))
	t.Cleanup(server.Close)
	return bundle{
		name: "widget", version: "2.1.0", accepts: "2.", programs: []string{"widget"},
		releases: []release{{"widget", server.URL + "/" + file, server.URL + "/sums"}},
	}
}

func folderWith(t *testing.T, name, script string) string {
	t.Helper()
	dir := t.TempDir()
	if err := os.WriteFile(filepath.Join(dir, name), []byte(script), 0o755); err != nil {
		t.Fatal(err)
	}
	return dir
}

func archiveOf(t *testing.T, name, content string) string {
	t.Helper()
	var out bytes.Buffer
	zipped := gzip.NewWriter(&out)
	files := tar.NewWriter(zipped)
	headerErr := files.WriteHeader(&tar.Header{Name: name, Size: int64(len(content))})
	_, writeErr := io.WriteString(files, content)
	if err := errors.Join(headerErr, writeErr, files.Close(), zipped.Close()); err != nil {
		t.Fatal(err)
	}
	return out.String()
}

func digest(s string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(s))) }

func TestDownload(t *testing.T) {
	program := widgetScript("2.1.0")
	archive, other := archiveOf(t, "widget-2.1.0/widget", program), archiveOf(t, "README", "")
	for name, tc := range map[string]struct{ file, body, sums, wantErr string }{
		"a program with a bare digest": {"widget", program, digest(program), ""},
		"an archive in a list of sums": {"w.tar.gz", archive, digest("") + "  w.zip\n" + digest(archive) + "  w.tar.gz\n", ""},
		"a damaged download":           {"widget", program[1:], digest(program), "was published"},
		"a list without the file":      {"widget", program, digest(program) + "  gadget\n", "no checksum for widget"},
		"an archive without it":        {"w.tar.gz", other, digest(other), "holds no widget"},
	} {
		t.Run(name, func(t *testing.T) {
			files := map[string]string{tc.file: tc.body, "sums": tc.sums}
			b, cache := widget(t, tc.file, files), t.TempDir()
			dir, err := b.locate(t.Context(), cache, io.Discard)
			if tc.wantErr != "" {
				if err == nil || !strings.Contains(err.Error(), tc.wantErr) || !strings.Contains(err.Error(), DirEnv) {
					t.Fatalf("got error %v, want one with %q and the way out", err, tc.wantErr)
				}
				return
			}
			if err != nil || !b.versionSuits(t.Context(), dir) {
				t.Fatalf("got %q, %v; want a folder with a widget that runs", dir, err)
			}
			b.releases[0].url += ".gone"
			if again, err := b.locate(t.Context(), cache, io.Discard); again != dir {
				t.Errorf("the second time got %q, %v; want the cached %q", again, err, dir)
			}
		})
	}
}

func TestSearchOrder(t *testing.T) {
	good, alsoGood := folderWith(t, "widget", widgetScript("2.0.5")), folderWith(t, "widget", widgetScript("2.3.0"))
	old := folderWith(t, "widget", widgetScript("1.2.0"))
	// The fifth argument is the prefix.
	conda := folderWith(t, "mamba", "#!/bin/sh\nPATH=/usr/bin:/bin\nmkdir -p \"$5/bin\" && cp '"+good+"/widget' \"$5/bin\"\n")
	cache := t.TempDir()
	for name, tc := range map[string]struct{ named, path, want string }{
		"the named folder comes first":    {good, alsoGood, good},
		"then PATH":                       {"", alsoGood, alsoGood},
		"a wrong version is passed over":  {old, old + ":" + good, good},
		"then conda, before any download": {"", old + ":" + conda, filepath.Join(cache, "widget-2.1.0", "bin")},
	} {
		t.Run(name, func(t *testing.T) {
			b := widget(t, "widget", nil)
			t.Setenv(DirEnv, tc.named)
			t.Setenv("PATH", tc.path)
			if got, err := b.locate(t.Context(), cache, io.Discard); got != tc.want {
				t.Errorf("got %q, %v; want %q", got, err, tc.want)
			}
		})
	}
}
