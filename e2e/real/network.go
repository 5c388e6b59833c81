//go:build real && linux

package real

import (
	"fmt"
	"net/netip"
	"os/exec"
	"strings"
	"sync/atomic"
)

// maxNodes is how many nodes a cluster's routes are laid for.
const maxNodes = 3

// A network is one cluster's bridge, and its addresses in 10.N.0.0/16. They exist only inside the sandbox.
type network byte

var networks atomic.Uint32

// A host is one node's place on a network.
type host struct {
	Address netip.Addr
	Pods    netip.Prefix
	link    string
}

// newNetwork makes a bridge, from which the scenario reaches Services through the first node's kube-proxy.
func newNetwork() (network, error) {
	n := network(networks.Add(1))
	commands := []string{
		fmt.Sprintf("link add %s up type bridge", n.bridge()),
		// Left alone, a bridge takes the address of one of its ports, and changes it when that node loses power.
		fmt.Sprintf("link set %s address 02:00:00:00:00:%02x", n.bridge(), byte(n)),
		fmt.Sprintf("address add %s/24 dev %s", n.gateway(), n.bridge()),
		fmt.Sprintf("route add %s via %s", n.services(), n.host(0).Address),
	}
	for i := range byte(maxNodes) {
		commands = append(commands, fmt.Sprintf("route add %s via %s", n.host(i).Pods, n.host(i).Address))
	}
	return n, ip(commands...)
}

func (n network) bridge() string         { return fmt.Sprint("cluster", byte(n)) }
func (n network) gateway() netip.Addr    { return n.address(0, 1) }
func (n network) pods() netip.Prefix     { return netip.PrefixFrom(n.address(64, 0), 18) }
func (n network) services() netip.Prefix { return netip.PrefixFrom(n.address(128, 0), 24) }

func (n network) address(subnet, host byte) netip.Addr {
	return netip.AddrFrom4([4]byte{10, byte(n), subnet, host})
}

func (n network) host(i byte) host {
	return host{Address: n.address(0, 10+i), Pods: netip.PrefixFrom(n.address(64+i, 0), 24), link: fmt.Sprintf("node%d-%d", byte(n), i)}
}

// plug connects the network namespace of a process to the bridge. A host keeps its hardware address across boots.
func (n network) plug(h host, pid int) error {
	a := h.Address.As4()
	return ip(fmt.Sprintf("link add %s up master %s type veth peer name eth0 address 02:00:%02x:%02x:%02x:%02x netns %d",
		h.link, n.bridge(), a[0], a[1], a[2], a[3], pid))
}

func (n network) unplug(h host) error { return ip("link delete " + h.link) }

// ip runs commands of iproute2 in the sandbox's network namespace.
func ip(commands ...string) error {
	// env looks for the program on the PATH that it is given.
	cmd := exec.Command("env", "ip", "-batch", "-")
	cmd.Env, cmd.Stdin = inside.environment(), strings.NewReader(strings.Join(commands, "\n")+"\n")
	if out, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("ip %q: %w: %s", commands, err, out)
	}
	return nil
}
