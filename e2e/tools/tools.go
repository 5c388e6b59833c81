// Package tools finds the programs that the tests need, and installs each the first time it is missing.
package tools

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"syscall"
)

var (
	mu    sync.Mutex
	found = map[string]string{} // bundle name → folder
)

// Find returns the path of kube-apiserver, kube-scheduler, kube-controller-manager, kubelet, kube-proxy, kubectl, helm,
// kustomize, prometheus, highs or golangci-lint. It looks in $RESEAT_TOOLS and on PATH. Failing that it installs the program in the
// user's cache folder, from conda-forge or from its official release, and says so on standard error.
func Find(ctx context.Context, program string) (string, error) {
	bundles := catalog()
	i := slices.IndexFunc(bundles, func(b bundle) bool { return slices.Contains(b.programs, program) })
	if i < 0 {
		return "", fmt.Errorf("%q is not a program that the test bed can install", program)
	}
	b := bundles[i]

	mu.Lock()
	defer mu.Unlock()
	if found[b.name] == "" {
		cache, err := cacheDir()
		if err != nil {
			return "", err
		}
		dir, err := b.locate(ctx, cache, os.Stderr)
		if err != nil {
			return "", err
		}
		found[b.name] = dir
	}
	return filepath.Join(found[b.name], program), nil
}

func cacheDir() (string, error) {
	cache, err := os.UserCacheDir()
	if err != nil {
		return "", fmt.Errorf("finding a folder to install programs in: %w", err)
	}
	return filepath.Join(cache, "reseat", "tools"), nil
}

// locate returns a folder that holds all the bundle's programs.
func (b bundle) locate(ctx context.Context, cache string, progress io.Writer) (string, error) {
	dirs := []string{os.Getenv(DirEnv)}
	if !b.ignorePath {
		dirs = append(dirs, filepath.SplitList(os.Getenv("PATH"))...)
	}
	for _, dir := range dirs {
		if dir == "" {
			continue
		}
		if dir, err := filepath.Abs(dir); err == nil && b.isIn(dir) && b.versionSuits(ctx, dir) {
			return dir, nil
		}
	}

	prefix := filepath.Join(cache, b.name+"-"+b.version)
	if err := b.installOnce(ctx, prefix, progress); err != nil {
		return "", fmt.Errorf("installing %s %s: %w\nTo use a copy of your own, put %s in a folder and name it in $%s",
			b.name, b.version, err, strings.Join(b.programs, ", "), DirEnv)
	}
	return filepath.Join(prefix, "bin"), nil
}

func (b bundle) isIn(dir string) bool {
	return !slices.ContainsFunc(b.programs, func(program string) bool {
		_, err := exec.LookPath(filepath.Join(dir, program))
		return err != nil
	})
}

var versionPattern = regexp.MustCompile(`\d+\.\d+\.\d+`)

func (b bundle) versionSuits(ctx context.Context, dir string) bool {
	out, err := exec.CommandContext(ctx, filepath.Join(dir, b.programs[0]), b.versionArgs...).CombinedOutput()
	return err == nil && strings.HasPrefix(string(versionPattern.Find(out)), b.accepts)
}

func (b bundle) installOnce(ctx context.Context, prefix string, progress io.Writer) error {
	return fillOnce(prefix, func() bool { return b.isIn(filepath.Join(prefix, "bin")) }, func() error {
		var failures []error
		for _, install := range []func(context.Context, string, io.Writer) error{b.fromConda, b.fromReleases} {
			if err := os.RemoveAll(prefix); err != nil {
				return err
			}
			err := install(ctx, prefix, progress)
			if err == nil {
				return nil
			}
			if ctx.Err() != nil {
				return ctx.Err()
			}
			failures = append(failures, err)
		}
		return errors.Join(failures...)
	})
}

// fillOnce is safe against other processes that want the same folder, and against one that was killed halfway.
func fillOnce(prefix string, intact func() bool, fill func() error) error {
	if err := os.MkdirAll(filepath.Dir(prefix), 0o755); err != nil {
		return err
	}
	lock, err := os.Create(prefix + ".lock")
	if err != nil {
		return err
	}
	defer lock.Close()
	if err := syscall.Flock(int(lock.Fd()), syscall.LOCK_EX); err != nil {
		return fmt.Errorf("locking %s: %w", lock.Name(), err)
	}

	complete := filepath.Join(prefix, ".complete")
	if _, err := os.Stat(complete); err == nil && intact() {
		return nil
	}
	if err := fill(); err != nil {
		return err
	}
	return os.WriteFile(complete, nil, 0o644)
}

func (b bundle) fromConda(ctx context.Context, prefix string, progress io.Writer) error {
	for _, client := range []string{"micromamba", "mamba", "conda"} {
		path, err := exec.LookPath(client)
		if err != nil {
			continue
		}
		fmt.Fprintf(progress, "Installing %s %s with %s\n", b.name, b.version, client)
		out, err := exec.CommandContext(ctx, path, "create", "--yes", "--quiet", "--prefix", prefix,
			"--override-channels", "--channel", "conda-forge", b.name+"="+b.version).CombinedOutput()
		if err != nil {
			return fmt.Errorf("%s: %w: %s", client, err, strings.TrimSpace(string(out)))
		}
		if !b.isIn(filepath.Join(prefix, "bin")) {
			return fmt.Errorf("%s did not install %s", client, strings.Join(b.programs, ", "))
		}
		return nil
	}
	return errors.New("none of micromamba, mamba and conda is on PATH")
}
