package controlplane

import (
	"crypto/rand"
	"fmt"
	"net"
	"net/netip"
	"strings"
)

// RealNodes makes a control plane serve real kubelets, which reach it over a network that the caller has made.
type RealNodes struct {
	// Address is where the API server listens, in place of loopback.
	Address  netip.Addr
	Services netip.Prefix
	// Names are the nodes that get credentials.
	Names []string
}

// KubeletKubeconfig returns the file with the credentials of one of the real nodes.
func (p *Plane) KubeletKubeconfig(node string) string { return p.path("node-" + node + ".kubeconfig") }

// ProxyKubeconfig returns the file with the credentials of the real nodes' kube-proxy.
func (p *Plane) ProxyKubeconfig() string { return p.path("kube-proxy.kubeconfig") }

// address is where the API server listens.
func (p *Plane) address() netip.Addr {
	if nodes := p.options.RealNodes; nodes != nil {
		return nodes.Address
	}
	return netip.AddrFrom4([4]byte{127, 0, 0, 1})
}

// serviceAddresses are the other addresses at which pods reach the API server.
func (p *Plane) serviceAddresses() []net.IP {
	if nodes := p.options.RealNodes; nodes != nil {
		return []net.IP{nodes.Services.Addr().Next().AsSlice()}
	}
	return nil
}

// writeNodeCredentials returns the lines that the token file needs for them.
func (p *Plane) writeNodeCredentials() (string, error) {
	nodes := p.options.RealNodes
	if nodes == nil {
		return "", nil
	}
	users := map[string]string{p.ProxyKubeconfig(): "system:kube-proxy,kube-proxy"}
	for _, name := range nodes.Names {
		users[p.KubeletKubeconfig(name)] = fmt.Sprintf("system:node:%[1]s,%[1]s,system:nodes", name)
	}
	var lines strings.Builder
	for path, user := range users {
		token := rand.Text()
		fmt.Fprintf(&lines, "%s,%s\n", token, user)
		if err := p.writeKubeconfig(path, token, ""); err != nil {
			return "", err
		}
	}
	return lines.String(), nil
}

// nodeArgsOfAPIServer are the flags that depend on whether the nodes are real.
func (p *Plane) nodeArgsOfAPIServer() []string {
	nodes := p.options.RealNodes
	if nodes == nil {
		return []string{
			"--authorization-mode=RBAC",
			"--endpoint-reconciler-type=none",
			"--service-cluster-ip-range=10.96.0.0/16",
			"--disable-admission-plugins=ServiceAccount,StorageObjectInUseProtection",
		}
	}
	return []string{
		"--authorization-mode=Node,RBAC",
		"--service-cluster-ip-range=" + nodes.Services.String(),
		"--enable-admission-plugins=NodeRestriction",
		"--disable-admission-plugins=StorageObjectInUseProtection",
		"--kubelet-preferred-address-types=InternalIP",
		// Pods leave a dead node after seconds, and not after five minutes.
		"--default-not-ready-toleration-seconds=5",
		"--default-unreachable-toleration-seconds=5",
	}
}

// nodeArgsOfControllers are the same for the controller manager. Its --controllers add up.
func (p *Plane) nodeArgsOfControllers() []string {
	if p.options.RealNodes == nil {
		// Scenarios say when a node is down. The controller then sets and lifts its taints without delay.
		return []string{"--node-monitor-grace-period=24h", "--node-startup-grace-period=24h", "--node-monitor-period=250ms"}
	}
	return []string{
		"--controllers=root-ca-cert-publisher",
		"--root-ca-file=" + p.path(certFile),
		"--node-monitor-grace-period=15s",
	}
}
