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
	name string
	addr netip.Addr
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
			continue // it may have just gone away
		}
		for _, a := range addrs {
			// A link-local address means nothing without the dialler's own zone.
			if p, err := netip.ParsePrefix(a.String()); err == nil && (p.Addr().Is4() || !p.Addr().IsLinkLocalUnicast()) {
				found = append(found, interfaceAddress{ifc.Name, p.Addr()})
			}
		}
	}
	return found, nil
}

// allowedAddresses returns this host's addresses that the parameters allow, loopback last.
func allowedAddresses(set *params.Set) ([]netip.Addr, error) {
	all, err := hostAddresses()
	if err != nil {
		return nil, fmt.Errorf("cannot list the network interfaces: %w", err)
	}
	return filterAddresses(all, includeInterfaces.Get(set), excludeInterfaces.Get(set))
}

func filterAddresses(all []interfaceAddress, include, exclude []string) ([]netip.Addr, error) {
	for _, pattern := range slices.Concat(include, exclude) {
		_, badGlob := path.Match(pattern, "")
		if _, badPrefix := netip.ParsePrefix(pattern); badGlob != nil || badPrefix != nil && strings.Contains(pattern, "/") {
			return nil, params.Errorf("%q in net_if_include or net_if_exclude is not an interface name, a glob or a CIDR", pattern)
		}
	}
	var outward, loopback []netip.Addr
	for _, a := range all {
		switch {
		case len(include) > 0 && !slices.ContainsFunc(include, a.matches), slices.ContainsFunc(exclude, a.matches):
		case a.addr.IsLoopback():
			loopback = append(loopback, a.addr)
		default:
			outward = append(outward, a.addr)
		}
	}
	if len(include) > 0 && len(outward)+len(loopback) == 0 {
		return nil, params.Errorf("net_if_include=%s leaves no interface to use; this host has %v", strings.Join(include, ","), all)
	}
	return append(outward, loopback...), nil
}

func (a interfaceAddress) matches(pattern string) bool {
	if prefix, err := netip.ParsePrefix(pattern); err == nil {
		return prefix.Contains(a.addr)
	}
	named, _ := path.Match(pattern, a.name) // checked by filterAddresses
	return named || pattern == a.addr.String()
}
