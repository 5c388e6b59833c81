//go:build release

package e2e

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"reseat.dev/reseat/e2e/bed"
)

const releaseVersion = "v9.8.7"

func runIn(t *testing.T, dir, program string, args ...string) string {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), program, args...)
	cmd.Dir = dir
	output, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%s %v: %v\n%s", program, args, err, output)
	}
	return string(output)
}

func makeRelease(t *testing.T, target string) (dist string) {
	t.Helper()
	dist = t.TempDir()
	runIn(t, bed.Root(t), "make", target, "IMAGE=", "DIST="+dist, "VERSION="+releaseVersion, "PLATFORMS="+runtime.GOOS+"/"+runtime.GOARCH)
	return dist
}

// expectWorkingBinary has it rebalance a cluster under its default policy, from a folder outside the checkout.
func expectWorkingBinary(t *testing.T, binary, version string) {
	t.Helper()
	if said := runIn(t, t.TempDir(), binary, "version"); !strings.Contains(said, version) {
		t.Errorf("want version %s, got %s", version, said)
	}
	c := bed.New(t)
	c.Nodes("n1", "n2", "n3")
	c.Deploy(bed.Deployment("web", 3).On("n1"))
	runIn(t, t.TempDir(), binary, append(bed.LoopbackFlags(), "--once", "--settle-time=100ms", "--kubeconfig="+c.Plane.ReseatKubeconfig)...)
	c.AwaitLayout(bed.Layout{"n1": 1, "n2": 1, "n3": 1})
}

func TestReleaseImage(t *testing.T) {
	archive, root := t.TempDir(), t.TempDir()
	runIn(t, archive, "tar", "-xf", filepath.Join(makeRelease(t, "image"), "reseat-image.tar"))
	type descriptor struct {
		Digest      string
		Annotations map[string]string
	}
	blob := func(d descriptor) string {
		return filepath.Join(archive, "blobs", strings.Replace(d.Digest, ":", "/", 1))
	}
	read := func(path string, into any) {
		text, err := os.ReadFile(path)
		if err != nil || json.Unmarshal(text, into) != nil {
			t.Fatalf("reading %s: %v", path, err)
		}
	}
	var names, platforms struct{ Manifests []descriptor }
	var manifest struct {
		Config descriptor
		Layers []descriptor
	}
	var image struct {
		Config struct {
			User       string
			Entrypoint []string
		}
	}
	read(filepath.Join(archive, "index.json"), &names)
	read(blob(names.Manifests[1]), &platforms)
	read(blob(platforms.Manifests[0]), &manifest)
	read(blob(manifest.Config), &image)
	for _, layer := range manifest.Layers {
		runIn(t, root, "tar", "-xzf", blob(layer))
	}

	if name := names.Manifests[1].Annotations["io.containerd.image.name"]; !strings.Contains(helmTemplate(t).Succeeds(), `image: "`+name+`"`) {
		t.Errorf("the chart does not ask for %s", name)
	}
	if image.Config.User != "65532:65532" {
		t.Errorf("it runs as %q", image.Config.User)
	}
	runIn(t, root, filepath.Join(root, "bin", "descheduler"), "version")
	expectWorkingBinary(t, filepath.Join(root, image.Config.Entrypoint[0]), releaseVersion)
}

func TestReleaseArchive(t *testing.T) {
	dist, folder := makeRelease(t, "dist"), fmt.Sprintf("reseat_%s_%s_%s", releaseVersion, runtime.GOOS, runtime.GOARCH)
	chart := "reseat-" + strings.TrimPrefix(releaseVersion, "v") + ".tgz"
	sums, _ := os.ReadFile(filepath.Join(dist, "checksums.txt"))
	for _, name := range []string{folder + ".tar.gz", chart} {
		content, err := os.ReadFile(filepath.Join(dist, name))
		if err != nil || !strings.Contains(string(sums), fmt.Sprintf("%x  %s\n", sha256.Sum256(content), name)) {
			t.Errorf("%s has no matching checksum in %q: %v", name, sums, err)
		}
	}
	if text := runIn(t, dist, bed.Tool(t, "helm"), "template", chart); !strings.Contains(text, "localhost/reseat:"+releaseVersion) {
		t.Error("the packaged chart does not ask for the release's image")
	}
	runIn(t, dist, "tar", "-xzf", folder+".tar.gz")
	expectWorkingBinary(t, filepath.Join(dist, folder, "reseat"), releaseVersion)
}

func TestReleaseByGoInstall(t *testing.T) {
	clone, bin := t.TempDir(), t.TempDir()
	runIn(t, clone, "git", "clone", "--quiet", bed.Root(t), ".")
	runIn(t, clone, "git", "tag", "v0.999.0")
	// Go's default, which some machines turn off, is to record the version.
	runIn(t, clone, "env", "GOBIN="+bin, "GOFLAGS=-buildvcs=auto", "go", "install", "./cmd/reseat")
	if err := os.RemoveAll(clone); err != nil {
		t.Fatal(err)
	}
	expectWorkingBinary(t, filepath.Join(bin, "reseat"), "v0.999.0")
}
