//go:build real && linux

package real

import (
	"fmt"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// A machine is the part of the machine's state that a kubelet would change if it got out of its namespaces.
type machine struct {
	Sysctls                map[string]string
	Mounts, Links, Cgroups []string
}

func (m machine) String() string {
	return fmt.Sprintf("%d sysctls, %d mounts, %d links and %d cgroups", len(m.Sysctls), len(m.Mounts), len(m.Links), len(m.Cgroups))
}

func inspectMachine(parents cgroups) (m machine, err error) {
	if m.Sysctls, err = readSysctls(); err != nil {
		return m, err
	}
	mounts, err := os.ReadFile("/proc/self/mountinfo")
	if err != nil {
		return m, err
	}
	m.Mounts = strings.Split(strings.TrimSpace(string(mounts)), "\n")
	links, err := net.Interfaces()
	if err != nil {
		return m, err
	}
	for _, link := range links {
		m.Links = append(m.Links, link.Name+" "+link.Flags.String())
	}
	// Deeper down, other programs make and remove cgroups all the time.
	for _, parent := range parents {
		for _, dir := range slices.Compact([]string{parent.Mount, parent.Dir}) {
			children, err := subfolders(dir)
			if err != nil {
				return m, err
			}
			m.Cgroups = append(append(m.Cgroups, dir), children...)
		}
	}
	return m, nil
}

// readSysctls returns the settings. What can't be written is a counter, and what can't be read is a command.
func readSysctls() (map[string]string, error) {
	values := map[string]string{}
	return values, filepath.WalkDir("/proc/sys", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() || path == "/proc/sys/kernel/ns_last_pid" {
			return err
		}
		info, err := entry.Info()
		if err != nil || info.Mode().Perm()&0o600 != 0o600 {
			return err
		}
		if value, err := os.ReadFile(path); err == nil {
			values[path] = string(value)
		}
		return nil
	})
}
