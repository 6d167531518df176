//go:build unix

package components

import (
	_ "github.com/mca/mca/components/bootstrap/mca"
	_ "github.com/mca/mca/components/bootstrap/pmi1"
	_ "github.com/mca/mca/components/bootstrap/pmi2"
	_ "github.com/mca/mca/components/btl/shm"
	_ "github.com/mca/mca/components/coll/shm"
	_ "github.com/mca/mca/components/launch/gridengine"
	_ "github.com/mca/mca/components/launch/local"
	_ "github.com/mca/mca/components/launch/lsf"
	_ "github.com/mca/mca/components/launch/pbs"
	_ "github.com/mca/mca/components/launch/slurm"
	_ "github.com/mca/mca/components/launch/ssh"
	_ "github.com/mca/mca/plugins/loader"
)
