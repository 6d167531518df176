package cli

import (
	"context"
	"net"
	"slices"
	"strings"

	"github.com/spf13/pflag"

	"github.com/mca/mca/cmd/internal/launcher"
	"github.com/mca/mca/cmd/internal/launcher/placement"
	"github.com/mca/mca/params"
)

// hostFlags say where ranks run.
type hostFlags struct {
	hostLists            []string
	hostfile             string
	perHost              count
	slotsPerRank         count // It comes from PE=N in --map-by.
	mapBy                choice
	rankBy               string
	printMap, displayMap bool
}

func (f *hostFlags) register(flags *pflag.FlagSet) {
	flags.StringArrayVarP(&f.hostLists, "host", "H", nil,
		"run on a `LIST` of hosts, such as a:4,b:4 (default: the allocation, or this host)")
	flags.StringVar(&f.hostfile, "hostfile", "", "run on the hosts in `FILE`, in Open MPI's form or MPICH's")
	flags.VarP(&f.perHost, "npernode", "N", "give each host `N` slots, whatever its list or allocation says")
	f.mapBy.words = []string{"slot", "node"}
	flags.Var(&f.mapBy, "map-by", "fill each host before the next, or deal the ranks out in turn")
	flags.BoolVar(&f.printMap, "print-map", false, "print each rank's host, and run nothing")
	flags.StringVar(&f.rankBy, "rank-by", "", "")
	flags.BoolVar(&f.displayMap, "display-map", false, "")
	flags.Var(&f.slotsPerRank, "slots-per-rank", "")
	hide(flags, "rank-by", "display-map", "slots-per-rank")
}

// hosts returns the hosts that the flags name, if any. It adds to p what their entries say of the network.
func (f *hostFlags) hosts(ctx context.Context, p *paramFlags) (hosts []placement.Host, err error) {
	switch {
	case f.rankBy != "" && strings.EqualFold(f.rankBy, "node") != (f.mapBy.String() == "node"):
		return nil, params.Errorf("--rank-by %s is not supported: %s", f.rankBy, orderRemedy)
	case f.hostLists != nil && f.hostfile != "":
		return nil, params.Errorf("give --host or --hostfile, not both")
	case f.hostLists != nil:
		hosts, err = placement.ParseFlag("--host", strings.Join(f.hostLists, ","))
	case f.hostfile != "":
		var text string
		if text, err = params.ReadText(f.hostfile); err != nil {
			return nil, params.Errorf("cannot read hostfile %s: %w", f.hostfile, err)
		}
		hosts, err = placement.ParseFile(f.hostfile, text)
	}
	if !f.printMap && slices.ContainsFunc(hosts, func(h placement.Host) bool { return h.Interface != "" }) {
		var addresses []string
		addresses, err = interfaceAddresses(ctx, hosts)
		p.values = append(p.values, "net_if_include="+strings.Join(addresses, ","))
	}
	return hosts, err
}

// interfaceAddresses returns the addresses in the hosts' ifhn fields.
func interfaceAddresses(ctx context.Context, hosts []placement.Host) (addresses []string, _ error) {
	for _, h := range hosts {
		if h.Interface == "" {
			return nil, params.Errorf("host %s has no ifhn=, and others have; give one to every host, "+
				"or choose the network with --param net_if_include=NAME instead", h.Name)
		}
		found, err := net.DefaultResolver.LookupHost(ctx, h.Interface)
		if err != nil {
			return nil, params.Errorf("ifhn=%s of host %s: %w; write its address, "+
				"or choose the network with --param net_if_include=NAME instead", h.Interface, h.Name, err)
		}
		addresses = append(addresses, found...)
	}
	return addresses, nil
}

// place tells a job, whose hosts and programs are known, how to map its ranks.
func (f *hostFlags) place(j *launcher.Job) {
	j.MapByNode, j.SlotsPerHost = f.mapBy.String() == "node", int(f.perHost)
	j.PrintMap, j.DisplayMap = f.printMap, f.displayMap
	if n := int(f.slotsPerRank); n > 0 && f.perHost == 0 {
		for i, h := range j.Hosts { // A count of 0 means that none was given, so it stays, and no other becomes 0.
			j.Hosts[i].Slots, j.Hosts[i].Max = max(h.Slots/n, min(h.Slots, 1)), max(h.Max/n, min(h.Max, 1))
		}
	}
	if f.hostLists == nil {
		return
	}
	// To mpirun and mpiexec, a name alone in --host is one slot. Without -n, mca run starts a rank on each processor.
	counted := len(j.Programs) > 1 || j.Programs[0].Ranks > 0
	sized := slices.ContainsFunc(j.Hosts, func(h placement.Host) bool { return h.Slots > 0 })
	if counted && !sized {
		j.Spread = true
	} else if counted || calledAsMpirun() {
		for i, h := range j.Hosts {
			j.Hosts[i].Slots = max(h.Slots, 1)
		}
	}
}
