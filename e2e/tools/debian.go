package tools

import (
	"context"
	"crypto/sha256"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
)

// Unpack returns a folder that holds the files of Debian packages, and of what they depend on and the machine lacks.
// It installs nothing and starts no service, and leaves apt's own lists as they are.
func Unpack(ctx context.Context, packages ...string) (string, error) {
	cache, err := cacheDir()
	if err != nil {
		return "", err
	}
	names := strings.Join(packages, ", ")
	sum := sha256.Sum256([]byte(names))
	root := filepath.Join(cache, fmt.Sprintf("debian-%x", sum[:4]))
	err = fillOnce(root, func() bool { _, err := os.Stat(filepath.Join(root, "usr")); return err == nil }, func() error {
		fmt.Fprintf(os.Stderr, "Unpacking %s with apt-get\n", names)
		return unpack(ctx, root, packages)
	})
	if err != nil {
		return "", fmt.Errorf("unpacking %s, which takes Debian or a relative: %w", names, err)
	}
	return root, nil
}

func unpack(ctx context.Context, root string, packages []string) error {
	scratch, err := os.MkdirTemp("", "reseat-apt-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(scratch)
	lists, archives := filepath.Join(scratch, "lists"), filepath.Join(scratch, "archives")
	for _, dir := range []string{filepath.Join(lists, "partial"), filepath.Join(archives, "partial")} {
		if err := os.MkdirAll(dir, 0o755); err != nil {
			return err
		}
	}
	apt := []string{"--quiet", "--yes", "-o", "Debug::NoLocking=true",
		"-o", "Dir::State::Lists=" + lists, "-o", "Dir::Cache=" + scratch, "-o", "Dir::Cache::Archives=" + archives}
	download := []string{"install", "--download-only", "--reinstall", "--no-install-recommends"}
	for _, args := range [][]string{slices.Concat(apt, []string{"update"}), slices.Concat(apt, download, packages)} {
		if err := run(ctx, "apt-get", args...); err != nil {
			return err
		}
	}
	files, err := filepath.Glob(filepath.Join(archives, "*.deb"))
	if err != nil {
		return err
	}
	if err := os.RemoveAll(root); err != nil {
		return err
	}
	for _, file := range files {
		if err := run(ctx, "dpkg-deb", "--extract", file, root); err != nil {
			return err
		}
	}
	return nil
}

func run(ctx context.Context, program string, args ...string) error {
	if out, err := exec.CommandContext(ctx, program, args...).CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w: %s", program, err, strings.TrimSpace(string(out)))
	}
	return nil
}
