package framework

// openMPIComponents are components that only Open MPI has, by framework. Scripts written for it often leave them out.
var openMPIComponents = map[string][]string{
	"btl": {"openib", "uct", "ucx", "ofi", "usnic", "smcuda", "portals4", "ugni", "mx", "udapl", "scif"},
	"coll": {
		"hcoll", "ucc", "han", "adapt", "ml", "fca", "cuda", "accelerator", "basic", "libnbc", "inter", "self", "sm",
		"sync", "monitoring", "portals4", "ftagree", "hierarch", "xhc", "acoll",
	},
	"memory": {"patcher"},
	"oob":    {"ud", "usock"},
}
