//go:build real && linux

package real

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/moby/sys/mountinfo"
)

const cgroupRoot = "/sys/fs/cgroup"

// A cgroup is a folder in one hierarchy.
type cgroup struct {
	// Controllers are the options that mount the hierarchy. They are empty for cgroup v2.
	Controllers string
	Mount, Dir  string
}

// cgroups has one cgroup for each hierarchy of the machine.
type cgroups []cgroup

// Unified reports whether the machine has cgroup v2 alone.
func (c cgroups) Unified() bool { return c[0].Controllers == "" }

// findCgroups returns the cgroups under which the sandbox's go. With v1 they are this process's own, so that its limits
// hold for the nodes too. With v2 a cgroup that has a process can't hand controllers down, so it is the root.
func findCgroups() (cgroups, error) {
	mounts, err := mountinfo.GetMounts(mountinfo.FSTypeFilter("cgroup", "cgroup2"))
	if err != nil {
		return nil, err
	}
	if slices.ContainsFunc(mounts, func(m *mountinfo.Info) bool { return m.FSType == "cgroup2" && m.Mountpoint == cgroupRoot }) {
		return cgroups{{Mount: cgroupRoot, Dir: cgroupRoot}}, nil
	}
	memberships, err := os.ReadFile("/proc/self/cgroup")
	if err != nil {
		return nil, err
	}
	var own cgroups
	for line := range strings.Lines(string(memberships)) {
		_, membership, _ := strings.Cut(strings.TrimSpace(line), ":")
		controllers, path, _ := strings.Cut(membership, ":")
		first, _, _ := strings.Cut(controllers, ",")
		i := slices.IndexFunc(mounts, func(m *mountinfo.Info) bool {
			return m.FSType == "cgroup" && slices.Contains(strings.Split(m.VFSOptions, ","), first)
		})
		if i >= 0 {
			mount := mounts[i].Mountpoint
			own = append(own, cgroup{controllers, mount, filepath.Join(mount, strings.TrimPrefix(path, mounts[i].Root))})
		}
	}
	if len(own) == 0 {
		return nil, errors.New("no cgroups are mounted, and a kubelet needs them")
	}
	return own, nil
}

// child makes a cgroup under each of these. If that fails for one, it leaves none.
func (c cgroups) child(name string) (cgroups, error) {
	var children cgroups
	for _, parent := range c {
		child := cgroup{parent.Controllers, parent.Mount, filepath.Join(parent.Dir, name)}
		err := os.Mkdir(child.Dir, 0o755)
		if err == nil {
			children = append(children, child)
			err = child.inherit(parent)
		}
		if err != nil {
			return nil, errors.Join(fmt.Errorf("making a cgroup: %w", err), children.remove())
		}
	}
	return children, nil
}

// inherit gives a new cgroup what the kernel does not pass on by itself.
func (c cgroup) inherit(parent cgroup) error {
	if c.Controllers == "" && parent.Dir != parent.Mount {
		available, err := os.ReadFile(filepath.Join(parent.Dir, "cgroup.controllers"))
		if err != nil {
			return err
		}
		enable := "+" + strings.Join(strings.Fields(string(available)), " +")
		return os.WriteFile(filepath.Join(parent.Dir, "cgroup.subtree_control"), []byte(enable), 0)
	}
	if !slices.Contains(strings.Split(c.Controllers, ","), "cpuset") {
		return nil
	}
	for _, name := range []string{"cpuset.cpus", "cpuset.mems"} {
		value, err := os.ReadFile(filepath.Join(parent.Dir, name))
		if err != nil {
			return err
		}
		if err := os.WriteFile(filepath.Join(c.Dir, name), value, 0); err != nil {
			return err
		}
	}
	return nil
}

func (c cgroups) add(pid int) error {
	for _, group := range c {
		if err := os.WriteFile(filepath.Join(group.Dir, "cgroup.procs"), []byte(strconv.Itoa(pid)), 0); err != nil {
			return err
		}
	}
	return nil
}

// remove deletes the cgroups and all under them. Their processes must have ended.
func (c cgroups) remove() error {
	var errs []error
	for _, group := range c {
		errs = append(errs, removeCgroup(group.Dir))
	}
	return errors.Join(errs...)
}

func removeCgroup(dir string) error {
	children, err := subfolders(dir)
	for _, child := range children {
		err = errors.Join(err, removeCgroup(child))
	}
	return errors.Join(err, os.Remove(dir))
}

func subfolders(dir string) ([]string, error) {
	entries, err := os.ReadDir(dir)
	var paths []string
	for _, entry := range entries {
		if entry.Type() == fs.ModeDir {
			paths = append(paths, filepath.Join(dir, entry.Name()))
		}
	}
	return paths, err
}
