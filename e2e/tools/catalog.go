package tools

import (
	"cmp"
	"fmt"
	"os"
	"runtime"
)

const (
	// DirEnv names a folder of programs that is searched before any other.
	DirEnv = "RESEAT_TOOLS"
	// KubernetesVersionEnv selects a Kubernetes release, such as 1.30.3.
	KubernetesVersionEnv = "RESEAT_KUBERNETES_VERSION"

	defaultKubernetes = "1.34.3"
	helmVersion       = "4.2.0"
	kustomizeVersion  = "5.8.1"
	prometheusVersion = "2.34.0"
	highsVersion      = "1.15.1"
	linterVersion     = "2.12.2"
)

// A bundle is a set of programs that are released together and must come from one place.
type bundle struct {
	name     string // conda-forge's name for it
	version  string // what gets installed
	programs []string
	// accepts is how the version of a copy that is already on the machine must begin.
	accepts     string
	versionArgs []string
	ignorePath  bool
	releases    []release
}

// A release is an official download: one program, or a .tar.gz that holds it.
type release struct {
	program, url, checksumURL string
}

func catalog() []bundle {
	pinned := os.Getenv(KubernetesVersionEnv)
	kubernetes := cmp.Or(pinned, defaultKubernetes)
	servers := []string{"kube-apiserver", "kube-scheduler", "kube-controller-manager"}
	platform := runtime.GOOS + "-" + runtime.GOARCH

	helm := fmt.Sprintf("https://get.helm.sh/helm-v%s-%s.tar.gz", helmVersion, platform)
	kustomize := "https://github.com/kubernetes-sigs/kustomize/releases/download/kustomize%2Fv" + kustomizeVersion
	prometheus := "https://github.com/prometheus/prometheus/releases/download/v" + prometheusVersion
	linter := fmt.Sprintf("https://github.com/golangci/golangci-lint/releases/download/v%[1]s/golangci-lint-%[1]s", linterVersion)

	return []bundle{{
		name: "kubernetes-server", version: kubernetes, programs: servers,
		accepts: cmp.Or(pinned, "1.3"), versionArgs: []string{"--version"},
		releases: kubernetesReleases(kubernetes, servers...),
	}, {
		name: "kubernetes-node", version: kubernetes, programs: []string{"kubelet", "kube-proxy"},
		accepts: kubernetes, versionArgs: []string{"--version"},
		releases: kubernetesReleases(kubernetes, "kubelet", "kube-proxy"),
	}, {
		name: "kubernetes-client", version: kubernetes, programs: []string{"kubectl"},
		accepts: "1.", versionArgs: []string{"version", "--client"},
		ignorePath: true, // the kubectl on PATH is often a cloud's wrapper, with ideas of its own
		releases:   kubernetesReleases(kubernetes, "kubectl"),
	}, {
		name: "kubernetes-helm", version: helmVersion, programs: []string{"helm"},
		accepts: "4.", versionArgs: []string{"version", "--short"},
		releases: []release{{"helm", helm, helm + ".sha256sum"}},
	}, {
		name: "kustomize", version: kustomizeVersion, programs: []string{"kustomize"},
		accepts: "5.", versionArgs: []string{"version"},
		releases: []release{{
			"kustomize",
			fmt.Sprintf("%s/kustomize_v%s_%s_%s.tar.gz", kustomize, kustomizeVersion, runtime.GOOS, runtime.GOARCH),
			kustomize + "/checksums.txt",
		}},
	}, {
		name: "prometheus", version: prometheusVersion, programs: []string{"prometheus"},
		versionArgs: []string{"--version"},
		releases: []release{{
			"prometheus",
			fmt.Sprintf("%s/prometheus-%s.%s.tar.gz", prometheus, prometheusVersion, platform),
			prometheus + "/sha256sums.txt",
		}},
	}, {
		name: "highs", version: highsVersion, programs: []string{"highs"}, accepts: "1.", versionArgs: []string{"--version"},
	}, {
		name: "golangci-lint", version: linterVersion, programs: []string{"golangci-lint"},
		accepts: linterVersion, versionArgs: []string{"--version"}, // each release finds different things
		releases: []release{{"golangci-lint", linter + "-" + platform + ".tar.gz", linter + "-checksums.txt"}},
	}}
}

func kubernetesReleases(version string, programs ...string) []release {
	releases := make([]release, len(programs))
	for i, program := range programs {
		url := fmt.Sprintf("https://dl.k8s.io/release/v%s/bin/%s/%s/%s", version, runtime.GOOS, runtime.GOARCH, program)
		releases[i] = release{program, url, url + ".sha256"}
	}
	return releases
}
