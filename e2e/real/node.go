//go:build real && linux

package real

import (
	"bytes"
	"embed"
	"errors"
	"fmt"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"text/template"

	corev1 "k8s.io/api/core/v1"

	"reseat.dev/reseat/e2e/process"
)

//go:embed node
var nodeFiles embed.FS

// A node is a machine made of namespaces. Its exported fields fill in the files in the folder node.
type node struct {
	host
	Name, Dir                   string
	Gateway                     netip.Addr
	AllPods                     netip.Prefix
	Peers                       []host
	Kubeconfig, ProxyKubeconfig string
	CNIPlugins, SandboxImage    string
	Images                      []string
	// Reserved is what the kubelet keeps back of the machine, so that the node has the size that was asked for.
	Reserved *corev1.ResourceList
	// Cgroups and init are nil while the node is off.
	Cgroups cgroups
	init    *process.Process

	network network
}

// boot returns once the node's PID 1 runs. The kubelet follows a few seconds later.
func (n *node) boot() (err error) {
	if n.init != nil {
		return nil
	}
	if n.Cgroups, err = inside.Cgroups.child(n.link); err != nil {
		return err
	}
	if err := n.writeFiles(); err != nil {
		return err
	}
	log, err := os.Create(filepath.Join(n.Dir, "boot.log"))
	if err != nil {
		return err
	}
	defer log.Close()
	// A cgroup namespace is rooted where the process is, so the shell waits until it has been put in its cgroups.
	cmd := exec.Command("bash", "-c", "read -r && exec unshare --cgroup bash boot.sh")
	cmd.Dir, cmd.Env, cmd.Stdout, cmd.Stderr = n.Dir, inside.environment(), log, log
	cmd.SysProcAttr = &syscall.SysProcAttr{
		Cloneflags: syscall.CLONE_NEWNS | syscall.CLONE_NEWNET | syscall.CLONE_NEWPID | syscall.CLONE_NEWUTS | syscall.CLONE_NEWIPC,
	}
	proceed, err := cmd.StdinPipe()
	if err != nil {
		return err
	}
	defer proceed.Close()
	if n.init, err = process.Start(cmd); err != nil {
		return err
	}
	if err := errors.Join(n.Cgroups.add(n.init.PID()), n.network.plug(n.host, n.init.PID())); err != nil {
		return err
	}
	_, err = fmt.Fprintln(proceed)
	return err
}

// cutPower unplugs the node first, so that its peers get no TCP reset to tell them that it has gone.
func (n *node) cutPower() error {
	if n.init == nil {
		return nil
	}
	var err error
	if state := n.init.State(); state != nil {
		err = fmt.Errorf("node %s went down by itself (%s)", n.Name, state)
	} else {
		err = n.network.unplug(n.host)
	}
	n.init.Kill()
	err = errors.Join(err, n.Cgroups.remove())
	n.init, n.Cgroups = nil, nil
	return err
}

func (n *node) writeFiles() error {
	files, err := template.ParseFS(nodeFiles, "node/*")
	if err != nil {
		return err
	}
	for _, file := range files.Templates() {
		var text bytes.Buffer
		if err := file.Execute(&text, n); err != nil {
			return err
		}
		if err := os.WriteFile(filepath.Join(n.Dir, file.Name()), text.Bytes(), 0o600); err != nil {
			return err
		}
	}
	return nil
}

// logs returns the last lines of each of the node's programs.
func (n *node) logs() string {
	const lastLines = 8
	var text strings.Builder
	for _, program := range []string{"boot", "containerd", "kubelet", "kube-proxy"} {
		log, err := os.ReadFile(filepath.Join(n.Dir, program+".log"))
		if err != nil {
			log = []byte(err.Error())
		}
		lines := strings.Split(strings.TrimSpace(string(log)), "\n")
		fmt.Fprintf(&text, "%s on %s:\n%s\n", program, n.Name, strings.Join(lines[max(0, len(lines)-lastLines):], "\n"))
	}
	return text.String()
}
