package main

import (
	"bytes"
	"context"
	"encoding/pem"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/layout"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/google/go-containerregistry/pkg/v1/types"
	"golang.org/x/crypto/x509roots/fallback/bundle"
)

// localName is what the chart and the Kustomize bases pull unless told otherwise.
const localName = "localhost/reseat"

// image builds one image for all the platforms, and pushes it or writes it to a tarball.
func (r release) image(ctx context.Context, platforms []platform, push string) error {
	var target name.Tag
	if push != "" {
		var err error
		// Left to itself, a bare name would mean a public registry.
		if target, err = name.NewTag(push, name.WithDefaultTag(r.version), name.WithDefaultRegistry("")); err != nil || target.RegistryStr() == "" {
			return fmt.Errorf("IMAGE is %q, and must look like registry.example/name or registry.example/name:tag", push)
		}
	}
	index := mutate.IndexMediaType(empty.Index, types.OCIImageIndex)
	for _, p := range platforms {
		if p.os != "linux" {
			return fmt.Errorf("images are for Linux only, and PLATFORMS has %s/%s", p.os, p.arch)
		}
		binary, err := r.compile(ctx, p)
		if err != nil {
			return err
		}
		image, err := r.assemble(p, binary)
		if err != nil {
			return err
		}
		index = mutate.AppendManifests(index, mutate.IndexAddendum{
			Add: image, Descriptor: v1.Descriptor{Platform: &v1.Platform{OS: p.os, Architecture: p.arch}},
		})
	}
	if push == "" {
		return r.save(index)
	}
	if err := remote.WriteIndex(target, index, remote.WithContext(ctx), remote.WithAuthFromKeychain(authn.DefaultKeychain)); err != nil {
		return fmt.Errorf("pushing %s: %w", target.Name(), err)
	}
	fmt.Printf("Pushed %s. Install it with:\n  helm install reseat deploy/chart -n reseat --create-namespace --set image.repository=%s --set-string image.tag=%s\n",
		target.Name(), target.Repository.Name(), target.TagStr())
	return nil
}

// assemble starts from nothing: there is no shell, and no base image to keep patched.
func (r release) assemble(p platform, binary []byte) (v1.Image, error) {
	packed, err := pack([]entry{
		{name: "bin/reseat", content: binary, executable: true},
		// Where upstream's manifests look for their binary. The name selects the drop-in mode.
		{name: "bin/descheduler", target: "reseat"},
		{name: "etc/ssl/certs/ca-certificates.crt", content: publicRoots()},
	})
	if err != nil {
		return nil, err
	}
	layer, err := tarball.LayerFromOpener(func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(packed)), nil },
		tarball.WithMediaType(types.OCILayer), tarball.WithCompressedCaching, tarball.WithCompressionLevel(6))
	if err != nil {
		return nil, err
	}
	image, err := mutate.ConfigFile(mutate.ConfigMediaType(mutate.MediaType(empty.Image, types.OCIManifestSchema1), types.OCIConfigJSON), &v1.ConfigFile{
		OS: p.os, Architecture: p.arch, RootFS: v1.RootFS{Type: "layers"},
		Config: v1.Config{
			// A number, so that the kubelet can check runAsNonRoot.
			User: "65532:65532", Entrypoint: []string{"/bin/reseat"}, Env: []string{"PATH=/bin"}, WorkingDir: "/",
			Labels: map[string]string{"org.opencontainers.image.title": "reseat", "org.opencontainers.image.version": r.version},
		},
	})
	if err != nil {
		return nil, err
	}
	return mutate.AppendLayers(image, layer)
}

// publicRoots are Mozilla's, for a collector or a Prometheus with a public
// certificate. A root that is trusted only on a condition is left out, since a
// PEM file can't carry the condition.
func publicRoots() []byte {
	var roots []byte
	for root := range bundle.Roots() {
		if root.Constraint == nil {
			roots = append(roots, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: root.Certificate})...)
		}
	}
	return roots
}

// save writes an OCI archive. The tag dev is the one that a checkout's chart asks for.
func (r release) save(index v1.ImageIndex) error {
	dir, err := os.MkdirTemp("", "reseat-image-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	store, err := layout.Write(dir, empty.Index)
	if err != nil {
		return err
	}
	names := []string{localName + ":" + r.version, localName + ":dev"}
	for _, full := range names {
		named := layout.WithAnnotations(map[string]string{"io.containerd.image.name": full, "org.opencontainers.image.ref.name": full})
		if err := store.AppendIndex(index, named); err != nil {
			return err
		}
	}
	entries, err := collect(os.DirFS(dir), ".")
	if err != nil {
		return err
	}
	packed, err := pack(entries)
	if err != nil {
		return err
	}
	path := filepath.Join(r.out, "reseat-image.tar")
	if err := os.WriteFile(path, packed, 0o644); err != nil {
		return err
	}
	fmt.Printf("Wrote %s to %s\n", strings.Join(names, " and "), path)
	return nil
}
