package cli

import (
	"errors"
	"fmt"
	"os/exec"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/mca/mca/framework"
	"github.com/mca/mca/framework/stream"
	"github.com/mca/mca/params"
)

// needlessParams match Open MPI's parameters that tune what mca lacks, or ask for what it does anyway.
var needlessParams = strings.Fields(`
	pml pml_* mtl mtl_* osc osc_* io io_ompio_* io_romio* fs fs_ufs_* fs_lustre_* fbtl fcoll sharedfp topo smsc smsc_*
	spml accelerator hwloc pmix psec gds ras plm routed routed_* mpool_* rcache_* shmem shmem_mmap_*
	btl_openib_* btl_uct_* btl_ofi_* btl_usnic_* btl_smcuda_* btl_vader_* btl_sm_* btl_base_warn_component_unused
	coll_hcoll_* coll_ucc_* coll_han_* coll_ml_* coll_fca_* coll_tuned_use_dynamic_rules
	opal_* mca_base_* orte_base_help_aggregate orte_tmpdir_base prte_tmpdir_base orte_keep_fqdn_hostnames
	prte_keep_fqdn_hostnames orte_allow_run_as_root* plm_*_no_tree_spawn plm_*_num_concurrent rmaps_base_oversubscribe
	mpi_yield_when_idle mpi_warn_on_fork mpi_leave_pinned* mpi_cuda_support mpi_param_check`)

// paramRemedies give mca's way for Open MPI's parameters that match a pattern.
var paramRemedies = []struct{ pattern, remedy string }{
	{"plm_*_args", "put the options in launch_ssh_command"},
	{"plm_ssh_agent", "set launch_ssh_command"},
	{"orte_rsh_agent", "set launch_ssh_command"},
	{"*rte_launch_agent", "set launch_agent"},
	{"btl_tcp_port_*", "set net_port_range"},
	{"oob_tcp_*_ports", "set net_port_range"},
	{"btl_base_verbose", "set btl_verbose"},
	{"coll_base_verbose", "set coll_verbose"},
	{"plm_base_verbose", "set launch_verbose"},
	{"*rte_default_hostfile", "give --hostfile"},
	{"hwloc_*", "give --bind-to"},
	{"rmaps_*", "give --map-by"},
	{"mca_base_env_list", "give -x for each variable"},
}

// openMPIAdvice reports whether a setting that mca does not know is one of Open MPI's. If so, it returns an error that
// gives mca's way, or nil if the setting can change nothing.
func openMPIAdvice(s params.Setting) (isOpenMPI bool, advice error) {
	matches := func(pattern string) bool {
		ok, _ := path.Match(pattern, s.Key()) // The patterns are well formed.
		return ok
	}
	value := strings.ToLower(s.Value)
	if matches("hwloc_*_binding_policy") && value == "none" || matches("rmaps_*") && value == ":oversubscribe" {
		return true, nil
	}
	for _, p := range paramRemedies {
		if matches(p.pattern) && !slices.Contains(needlessParams, s.Key()) {
			return true, errors.New("it is Open MPI's; for mca, " + p.remedy)
		}
	}
	return slices.ContainsFunc(needlessParams, matches), nil
}

// openMPIVariables returns the settings that mca takes from Open MPI's variables, and warnings about those that it
// ignores. A site exports them for all its users, so they count as the site's, and none may keep a job from running.
func openMPIVariables(environ []string) (settings []params.Setting, warnings []string) {
	for _, entry := range environ {
		variable, value, _ := strings.Cut(entry, "=")
		prefix, name, _ := strings.Cut(variable, "_MCA_")
		if prefix != "OMPI" && prefix != "PRTE" || name == "" || value == "" {
			continue
		}
		s := params.Setting{Name: name, Value: value, Source: params.Source{Kind: params.FromSiteFile, Where: variable}}
		if taken, err := adopt(s); err != nil {
			warnings = append(warnings, fmt.Sprintf("%s is ignored: %v", variable, err))
		} else {
			settings = append(settings, taken...)
		}
	}
	return settings, warnings
}

// adopt returns what one of Open MPI's variables means to mca, which may be nothing.
func adopt(s params.Setting) ([]params.Setting, error) {
	switch s.Key() {
	case "btl":
		return adoptBTL(s)
	case "btl_tcp_if_include", "btl_tcp_if_exclude":
		set, err := params.Resolve(framework.Default.Specs(), []params.Setting{s})
		if err != nil {
			return nil, err
		}
		return []params.Setting{s}, stream.CheckInterfaces(set)
	case "plm_rsh_agent", "plm_ssh_agent":
		// A site's other commands, such as qrsh, need options that only Open MPI knows to give them.
		for _, command := range installedCommands(s.Value) {
			if name := path.Base(strings.Fields(command)[0]); name == "ssh" || name == "rsh" {
				s.Name, s.Value = "launch_ssh_command", command
				return []params.Setting{s}, nil
			}
		}
		return nil, errors.New("it names no ssh or rsh that is installed; to insist, set MCA_PARAM_launch_ssh_command")
	case "oob_tcp_if_include", "oob_tcp_if_exclude":
		return nil, errors.New("one choice of interfaces serves all of mca; set net_if_include or net_if_exclude")
	case "coll":
		if strings.HasPrefix(s.Value, "^") { // Open MPI's collectives are not there to be left out.
			return nil, nil
		}
	}
	if isOpenMPI, advice := openMPIAdvice(s); isOpenMPI {
		return nil, advice
	}
	return nil, errors.New("mca's own parameters are set by MCA_PARAM_<name>, and mca info --all lists them")
}

// commandList matches a list of commands, such as "ssh : rsh", and not one command with a colon in an argument.
var commandList = regexp.MustCompile(`\s:\s|^\S+:\S+$`)

// installedCommands returns those commands of a list, such as "ssh : rsh", that are installed.
func installedCommands(list string) (commands []string) {
	for command := range strings.SplitSeq(list, ":") {
		program, _, _ := strings.Cut(strings.TrimSpace(command), " ")
		if _, err := exec.LookPath(program); err == nil {
			commands = append(commands, strings.TrimSpace(command))
		}
	}
	return commands
}

// choosesInterfaces reports whether s sets net_if_include or net_if_exclude, by any of their names.
func choosesInterfaces(s params.Setting) bool {
	prefix, suffix, _ := strings.Cut(s.Key(), "_if_")
	return slices.Contains([]string{"net", "btl_tcp", "oob_tcp"}, prefix) && (suffix == "include" || suffix == "exclude")
}

// adoptBTL keeps only what the variable says of shm, since tcp is mca's only way between hosts.
func adoptBTL(s params.Setting) ([]params.Setting, error) {
	list, exclude := strings.CutPrefix(strings.ToLower(strings.TrimSpace(s.Value)), "^")
	names := strings.Split(strings.ReplaceAll(list, " ", ""), ",")
	allowed := func(synonyms ...string) bool {
		return slices.ContainsFunc(names, func(name string) bool { return slices.Contains(synonyms, name) }) != exclude
	}
	switch {
	case !allowed("tcp"):
		return nil, errors.New("it leaves out tcp, which mca needs between hosts; to insist, set MCA_PARAM_btl")
	case allowed("sm", "vader", "shm", "smcuda"):
		return nil, nil
	}
	s.Value = "^shm"
	return []params.Setting{s}, nil
}
