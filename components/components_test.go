package components_test

import (
	"errors"
	"os"
	"strings"
	"testing"

	"go.uber.org/goleak"

	_ "github.com/mca/mca/components"
	"github.com/mca/mca/components/bootstrap/single"
	"github.com/mca/mca/components/btl/self"
	btlshm "github.com/mca/mca/components/btl/shm"
	btltcp "github.com/mca/mca/components/btl/tcp"
	collshm "github.com/mca/mca/components/coll/shm"
	"github.com/mca/mca/components/coll/tuned"
	"github.com/mca/mca/components/crs/criu"
	crsself "github.com/mca/mca/components/crs/self"
	"github.com/mca/mca/components/memory/alloc"
	"github.com/mca/mca/components/memory/none"
	"github.com/mca/mca/components/memory/uffd"
	oobtcp "github.com/mca/mca/components/oob/tcp"
	"github.com/mca/mca/components/oob/unix"
	"github.com/mca/mca/components/store/dir"
	"github.com/mca/mca/framework"
	"github.com/mca/mca/framework/bootstrap/bootstraptest"
	"github.com/mca/mca/framework/btl/btltest"
	"github.com/mca/mca/framework/coll"
	"github.com/mca/mca/framework/coll/colltest"
	"github.com/mca/mca/framework/crs/crstest"
	"github.com/mca/mca/framework/memory/memorytest"
	"github.com/mca/mca/framework/oob/oobtest"
	"github.com/mca/mca/framework/store/storetest"
	"github.com/mca/mca/params"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func TestBootstrapSingle(t *testing.T) { bootstraptest.Run(t, single.Component) }
func TestOOBUnix(t *testing.T)         { oobtest.Run(t, unix.Component) }
func TestOOBTCP(t *testing.T)          { oobtest.Run(t, oobtcp.Component) }
func TestBTLSelf(t *testing.T)         { btltest.Run(t, self.Component) }
func TestBTLTCP(t *testing.T)          { btltest.Run(t, btltcp.Component) }
func TestMemoryAlloc(t *testing.T)     { memorytest.Run(t, alloc.Component) }
func TestMemoryNone(t *testing.T)      { memorytest.Run(t, none.Component) }
func TestStoreDir(t *testing.T)        { storetest.Run(t, dir.Component) }
func TestCollTuned(t *testing.T)       { colltest.Run(t, tuned.Component) }
func TestCollShm(t *testing.T)         { colltest.Run(t, collshm.Component, "coll_shm_slot_size=32k") }

func TestMemoryUffd(t *testing.T) {
	m, err := uffd.Component.Open(t.Context(), framework.Settings{})
	if _, declined := errors.AsType[*framework.Declined](err); declined {
		t.Skip(err)
	}
	if err != nil || m.Close() != nil {
		t.Fatal(err)
	}
	memorytest.Run(t, uffd.Component)
}

func TestBTLShm(t *testing.T) {
	for name, settings := range map[string][]string{
		"auto":        nil,
		"auto-ring":   {"btl_shm_ring_limit=256k"},
		"auto-direct": {"btl_shm_ring_limit=1"},
		"ring":        {"btl_shm_copy=ring", "btl_shm_ring_size=16k"},
		"cma":         {"btl_shm_copy=cma", "btl_shm_backing=memfd"},
		"procmem":     {"btl_shm_copy=procmem", "btl_shm_backing=file", "btl_shm_dir=" + t.TempDir()},
	} {
		t.Run(name, func(t *testing.T) { btltest.Run(t, btlshm.Component, settings...) })
	}
}

func TestEveryTunedAlgorithm(t *testing.T) {
	for kind := coll.Barrier; kind <= coll.Alltoall; kind++ {
		found := false
		for _, spec := range tuned.Component.Params {
			if !strings.EqualFold(strings.ReplaceAll(spec.Name, "_", ""), "colltuned"+kind.String()+"algorithm") {
				continue
			}
			found = true
			for _, algorithm := range spec.Choices[1:] {
				t.Run(kind.String()+"/"+algorithm, func(t *testing.T) {
					colltest.RunKinds(t, tuned.Component, []coll.Kind{kind}, spec.Name+"="+algorithm)
				})
			}
		}
		if hasOne := kind == coll.Scan || kind == coll.Exscan; found == hasOne {
			t.Errorf("%v: a parameter was found: %v", kind, found)
		}
	}
}

func TestOpenMPIsNames(t *testing.T) {
	for _, c := range [][4]string{
		{"btl_tcp_if_include", "eth0", "net_if_include", "eth0"},
		{"oob_tcp_if_include", "eth0", "net_if_include", "eth0"},
		{"btl_tcp_if_exclude", "lo", "net_if_exclude", "lo"}, {"oob_tcp_if_exclude", "lo", "net_if_exclude", "lo"},
		{"btl.tcp.priority", "7", "btl_tcp_priority", "7"}, {"btl-tcp-priority", "7", "btl_tcp_priority", "7"},
		{"BTL", "self,sm,tcp", "btl", "self,shm,tcp"}, {"btl", "vader,tcp", "btl", "shm,tcp"},
	} {
		set, err := params.Resolve(framework.Default.Specs(), []params.Setting{{Name: c[0], Value: c[1]}})
		if e, _ := set.Lookup(c[2]); err != nil || e.Value != c[3] {
			t.Errorf("%s=%s gives %s=%q, %v", c[0], c[1], c[2], e.Value, err)
		}
	}
}

func TestCRSSelf(t *testing.T) { crstest.Run(t, crsself.Component) }

func TestCRSCriu(t *testing.T) {
	bin := os.Getenv("MCA_TEST_CRS")
	if bin == "" {
		t.Skip("needs root and CRIU; run make test-crs")
	}
	crstest.Run(t, criu.Component, "crs_criu_command="+bin+"/criu")
}
