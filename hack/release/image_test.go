package main

import (
	"archive/tar"
	"bytes"
	"debug/elf"
	"io"
	"log"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/registry"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/validate"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// emptyProgram is a checkout that compiles in a moment, for any platform.
func emptyProgram(t *testing.T) release {
	t.Helper()
	source := t.TempDir()
	must(t, os.MkdirAll(filepath.Join(source, "cmd", "reseat"), 0o755))
	must(t, os.WriteFile(filepath.Join(source, "go.mod"), []byte("module empty\ngo 1.26\n"), 0o600))
	must(t, os.WriteFile(filepath.Join(source, "cmd", "reseat", "main.go"), []byte("package main\nfunc main() {}\n"), 0o600))
	return release{source: source, out: t.TempDir(), version: "v1.2.3"}
}

func TestEachPlatformPullsItsOwnBinaryFromARegistry(t *testing.T) {
	server := httptest.NewServer(registry.New(registry.Logger(log.New(io.Discard, "", 0))))
	defer server.Close()
	repository := server.Listener.Addr().String() + "/home/reseat"

	must(t, emptyProgram(t).image(t.Context(), []platform{{"linux", "amd64"}, {"linux", "arm64"}}, repository))

	tag, err := name.NewTag(repository + ":v1.2.3")
	must(t, err)
	for arch, machine := range map[string]elf.Machine{"amd64": elf.EM_X86_64, "arm64": elf.EM_AARCH64} {
		image, err := remote.Image(tag, remote.WithPlatform(v1.Platform{OS: "linux", Architecture: arch}))
		must(t, err)
		must(t, validate.Image(image))
		binary, err := elf.NewFile(bytes.NewReader(fileOf(t, image, "bin/reseat")))
		must(t, err)
		if binary.Machine != machine {
			t.Errorf("the %s image holds a binary for %s", arch, binary.Machine)
		}
		if roots := bytes.Count(fileOf(t, image, "etc/ssl/certs/ca-certificates.crt"), []byte("BEGIN")); roots < 50 {
			t.Errorf("the %s image trusts only %d roots", arch, roots)
		}
	}
}

func fileOf(t *testing.T, image v1.Image, path string) []byte {
	t.Helper()
	files := mutate.Extract(image)
	defer files.Close()
	for reader := tar.NewReader(files); ; {
		header, err := reader.Next()
		must(t, err)
		if header.Name == path {
			content, err := io.ReadAll(reader)
			must(t, err)
			return content
		}
	}
}

func TestAnImageWithNoRegistryIsRefused(t *testing.T) {
	// With no Linux among the platforms, nothing is pushed even if the name gets through.
	err := emptyProgram(t).image(t.Context(), []platform{{"darwin", "arm64"}}, "someone/reseat")
	if err == nil || !strings.Contains(err.Error(), "IMAGE is") {
		t.Errorf("got %v", err)
	}
}
