// Command release builds reseat's image and archives, for make image and make dist.
// It is a module of its own to keep its libraries out of the product's.
package main

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"regexp"
	"strings"
)

// semver leaves out build metadata, because an image's tag can't hold a plus sign.
var semver = regexp.MustCompile(`^v\d+\.\d+\.\d+(-[0-9A-Za-z.-]+)?$`)

type release struct {
	source, out, version string
}

type platform struct{ os, arch string }

func main() {
	if err := run(); err != nil {
		fmt.Fprintln(os.Stderr, "release:", err)
		os.Exit(1)
	}
}

func run() error {
	var r release
	flag.StringVar(&r.source, "source", "", "the checkout")
	flag.StringVar(&r.out, "out", "", "folder to write to")
	flag.StringVar(&r.version, "version", "", "version, such as v1.2.3")
	list := flag.String("platforms", "", "os/arch pairs, separated by commas")
	push := flag.String("push", "", "image to push to, in place of writing a tarball")
	helm := flag.String("helm", "helm", "path of helm")
	flag.Parse()

	if !semver.MatchString(r.version) {
		return fmt.Errorf("VERSION is %q, and must look like v1.2.3 or v1.2.3-rc.1", r.version)
	}
	usual := map[string]string{"image": "linux/amd64,linux/arm64", "dist": "linux/amd64,linux/arm64,darwin/amd64,darwin/arm64"}[flag.Arg(0)]
	if usual == "" {
		return errors.New("say what to build: image or dist")
	}
	platforms, err := parsePlatforms(cmp.Or(*list, usual))
	if err != nil {
		return err
	}
	if err := os.MkdirAll(r.out, 0o755); err != nil {
		return err
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	if flag.Arg(0) == "image" {
		return r.image(ctx, platforms, *push)
	}
	return r.dist(ctx, platforms, *helm)
}

func parsePlatforms(list string) ([]platform, error) {
	var platforms []platform
	for pair := range strings.SplitSeq(list, ",") {
		system, arch, _ := strings.Cut(strings.TrimSpace(pair), "/")
		if system == "" || arch == "" {
			return nil, fmt.Errorf("PLATFORMS has %q, and takes pairs such as linux/arm64", pair)
		}
		platforms = append(platforms, platform{system, arch})
	}
	return platforms, nil
}

// compile returns a static binary, free of the paths of this machine.
func (r release) compile(ctx context.Context, p platform) ([]byte, error) {
	fmt.Fprintf(os.Stderr, "Compiling %s for %s/%s\n", r.version, p.os, p.arch)
	dir, err := os.MkdirTemp("", "reseat-release-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir)
	path := filepath.Join(dir, "reseat")
	cmd := exec.CommandContext(ctx, "go", "build", "-C", r.source, "-trimpath", "-tags=grpcnotrace",
		"-ldflags=-s -w -X main.release="+r.version, "-o", path, "./cmd/reseat")
	cmd.Env = append(os.Environ(), "CGO_ENABLED=0", "GOOS="+p.os, "GOARCH="+p.arch)
	cmd.Stderr = os.Stderr
	if err := cmd.Run(); err != nil {
		return nil, fmt.Errorf("compiling for %s/%s: %w", p.os, p.arch, err)
	}
	return os.ReadFile(path)
}
