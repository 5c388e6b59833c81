//go:build real && linux

package real

import (
	"archive/tar"
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/static"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/google/go-containerregistry/pkg/v1/types"

	"reseat.dev/reseat/e2e/bed"
)

const (
	// imageEnv names an archive from make image, to test in place of one built from this checkout.
	imageEnv     = "RESEAT_IMAGE"
	sandboxImage = "localhost/pause:1"
)

// buildImages returns the archives that each node imports. It must run in this package's folder.
func buildImages(ctx context.Context, dir string) ([]string, error) {
	reseat := os.Getenv(imageEnv)
	if reseat == "" {
		reseat = filepath.Join(dir, "reseat-image.tar")
		err := build(ctx, "make", "--silent", "--directory=../..", "image", "IMAGE=", "DIST="+dir, "PLATFORMS=linux/"+runtime.GOARCH)
		if err != nil {
			return nil, err
		}
	}
	if _, err := os.Stat(reseat); err != nil || !filepath.IsAbs(reseat) {
		return nil, errors.Join(fmt.Errorf("$%s must be the absolute path of an image archive", imageEnv), err)
	}
	root, apps := filepath.Join(dir, "app"), filepath.Join(dir, "apps.tar")
	if err := build(ctx, "go", "build", "-trimpath", "-ldflags=-s -w", "-o", filepath.Join(root, "app"), "./app"); err != nil {
		return nil, err
	}
	return []string{reseat, apps}, writeAppImages(apps, root)
}

func build(ctx context.Context, program string, args ...string) error {
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Env = append(os.Environ(), "CGO_ENABLED=0")
	cmd.Stdout, cmd.Stderr = os.Stderr, os.Stderr
	if err := cmd.Run(); err != nil {
		return fmt.Errorf("%s: %w", cmd, err)
	}
	return nil
}

// writeAppImages packs a folder as two images: the one that workloads run, and the one for their sandboxes.
func writeAppImages(archive, root string) error {
	var files bytes.Buffer
	writer := tar.NewWriter(&files)
	if err := errors.Join(writer.AddFS(os.DirFS(root)), writer.Close()); err != nil {
		return err
	}
	base, err := mutate.AppendLayers(empty.Image, static.NewLayer(files.Bytes(), types.DockerUncompressedLayer))
	if err != nil {
		return err
	}
	config, err := base.ConfigFile()
	if err != nil {
		return err
	}
	images := map[name.Tag]v1.Image{}
	for reference, command := range map[string][]string{
		bed.Image:    {"/app", fmt.Sprintf("--listen=:%d", bed.AppPort)},
		sandboxImage: {"/app"},
	} {
		tag, err := name.NewTag(reference)
		if err != nil {
			return err
		}
		config := config.DeepCopy()
		config.OS, config.Architecture, config.Config.Entrypoint = "linux", runtime.GOARCH, command
		if images[tag], err = mutate.ConfigFile(base, config); err != nil {
			return err
		}
	}
	return tarball.MultiWriteToFile(archive, images)
}
