package cluster

import (
	"path"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

// HostPath is a hostPath volume.
type HostPath struct {
	Path string
	// Writable says that some container mounts it without readOnly.
	Writable bool
}

// usualNodeFiles are on every node, and hold no pod's data.
var usualNodeFiles = []string{"/etc/localtime", "/etc/timezone", "/usr/share/zoneinfo", "/etc/os-release", "/etc/ssl/certs", "/etc/pki/ca-trust"}

// IsNodeFile reports whether the pod only reads the path, and every node has it. More lists further such files and folders.
func (h HostPath) IsNodeFile(more []string) bool {
	holds := func(known string) bool { return strings.HasPrefix(path.Clean(h.Path)+"/", path.Clean(known)+"/") }
	return !h.Writable && (slices.ContainsFunc(usualNodeFiles, holds) || slices.ContainsFunc(more, holds))
}

// LocalData returns the first hostPath volume that is not a node file, or nil.
func (v *Volumes) LocalData(nodeFiles []string) *HostPath {
	if i := slices.IndexFunc(v.HostPaths, func(h HostPath) bool { return !h.IsNodeFile(nodeFiles) }); i >= 0 {
		return &v.HostPaths[i]
	}
	return nil
}

func mountsWritable(spec *corev1.PodSpec, volume string) bool {
	for _, containers := range [...][]corev1.Container{spec.InitContainers, spec.Containers} {
		for i := range containers {
			if slices.ContainsFunc(containers[i].VolumeMounts, func(m corev1.VolumeMount) bool { return m.Name == volume && !m.ReadOnly }) {
				return true
			}
		}
	}
	return false
}
