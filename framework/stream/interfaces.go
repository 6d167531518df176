package stream

import (
	"fmt"
	"net"
	"net/netip"
	"path"
	"slices"
	"strings"

	"github.com/mca/mca/params"
)

var (
	includeInterfaces = params.List(params.Spec{
		Name: "net_if_include", Aliases: []string{"btl_tcp_if_include", "oob_tcp_if_include"}, Place: true,
		Help: "Between hosts, use only these interfaces: names, globs such as ib*, or CIDRs. Empty allows all.",
	})
	excludeInterfaces = params.List(params.Spec{
		Name: "net_if_exclude", Aliases: []string{"btl_tcp_if_exclude", "oob_tcp_if_exclude"}, Place: true,
		Help: "Between hosts, never use these interfaces: names, globs or CIDRs.",
	})
)

// An interfaceAddress is one address of a network interface that is up.
type interfaceAddress struct {
	name  string
	addr  netip.Addr
	flags net.Flags
}

// hostOnly are the prefixes of the interfaces that container and VM managers make on every host.
var hostOnly = []string{"docker", "podman", "virbr", "lxcbr", "lxdbr", "cni", "br-", "veth", "vboxnet", "vmnet"}

// unlikeliness is higher the less likely it is that another host reaches the address.
func (a interfaceAddress) unlikeliness() int {
	switch {
	case a.addr.IsLoopback():
		return 4
	case a.flags&net.FlagRunning == 0:
		return 3
	case a.addr.IsLinkLocalUnicast(),
		slices.ContainsFunc(hostOnly, func(prefix string) bool { return strings.HasPrefix(a.name, prefix) }):
		return 2
	case a.flags&net.FlagPointToPoint != 0: // This is usually a VPN.
		return 1
	}
	return 0
}

func (a interfaceAddress) String() string { return a.name + " " + a.addr.String() }

func hostAddresses() ([]interfaceAddress, error) {
	interfaces, err := net.Interfaces()
	if err != nil {
		return nil, err
	}
	var found []interfaceAddress
	for _, ifc := range interfaces {
		addrs, err := ifc.Addrs()
		if err != nil || ifc.Flags&net.FlagUp == 0 {
			continue // The interface is down, or has just gone away.
		}
		for _, a := range addrs {
			// An IPv6 link-local address is useless without a zone, which only the dialler could supply.
			p, err := netip.ParsePrefix(a.String())
			if err == nil && (p.Addr().Is4() || !p.Addr().IsLinkLocalUnicast()) {
				found = append(found, interfaceAddress{ifc.Name, p.Addr(), ifc.Flags})
			}
		}
	}
	return found, nil
}

// allowedAddresses returns this host's addresses that the parameters allow, likeliest first.
func allowedAddresses(set *params.Set) ([]netip.Addr, error) {
	all, err := hostAddresses()
	if err != nil {
		return nil, fmt.Errorf("cannot list the network interfaces: %w", err)
	}
	return filterAddresses(all, includeInterfaces.Get(set), excludeInterfaces.Get(set))
}

// CheckInterfaces reports an error if net_if_include and net_if_exclude do not suit this host.
// It is for the runtime's own use.
func CheckInterfaces(set *params.Set) error {
	_, err := allowedAddresses(set)
	return err
}

func filterAddresses(all []interfaceAddress, include, exclude []string) ([]netip.Addr, error) {
	for _, pattern := range slices.Concat(include, exclude) {
		_, badGlob := path.Match(pattern, "")
		_, badPrefix := netip.ParsePrefix(pattern)
		if badGlob != nil || badPrefix != nil && strings.Contains(pattern, "/") {
			return nil, params.Errorf("%q in net_if_include or net_if_exclude "+
				"is not an interface name, a glob or a CIDR", pattern)
		}
	}
	var allowed []netip.Addr
	likeliestFirst := func(a, b interfaceAddress) int { return a.unlikeliness() - b.unlikeliness() }
	for _, a := range slices.SortedStableFunc(slices.Values(all), likeliestFirst) {
		if (len(include) == 0 || slices.ContainsFunc(include, a.matches)) && !slices.ContainsFunc(exclude, a.matches) {
			allowed = append(allowed, a.addr)
		}
	}
	if len(include) > 0 && len(allowed) == 0 {
		return nil, params.Errorf("net_if_include=%s leaves no interface to use; this host has %v",
			strings.Join(include, ","), all)
	}
	return allowed, nil
}

func (a interfaceAddress) matches(pattern string) bool {
	if prefix, err := netip.ParsePrefix(pattern); err == nil {
		return prefix.Contains(a.addr)
	}
	named, _ := path.Match(pattern, a.name) // The pattern was validated in filterAddresses.
	return named || pattern == a.addr.String()
}
