package allocation_test

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/mca/mca/components/launch/gridengine"
	"github.com/mca/mca/components/launch/lsf"
	"github.com/mca/mca/components/launch/pbs"
	"github.com/mca/mca/framework"
	"github.com/mca/mca/framework/launch"
)

func TestAllocations(t *testing.T) {
	components := map[string]launch.Component{
		"PBS_NODEFILE": pbs.Component, "PE_HOSTFILE": gridengine.Component,
		"LSB_MCPU_HOSTS": lsf.Component, "LSB_DJOB_HOSTFILE": lsf.Component, "LSB_HOSTS": lsf.Component,
	}
	here, err := os.Hostname()
	if err != nil {
		t.Fatal(err)
	}
	for _, c := range []struct{ variable, text, want string }{
		{"PBS_NODEFILE", "b\na\nb\na\nb\n", "[{b 3} {a 2}]"},
		{"PBS_NODEFILE", "\ufeffa.site \r\n\r\n# spare\r\na.site\r\nb", "[{a.site 2} {b 1}]"},
		{"PBS_NODEFILE", here + ".site\nb\n", "[{" + here + " 1} {b 1}]"},
		{"PBS_NODEFILE", "\n", "in PBS_NODEFILE: it grants no slots; give --param launch=^pbs"},
		{"PBS_NODEFILE", "-v\n", `"-v" is not a host's name`},
		{"PBS_NODEFILE", "a slots=2\n", `"a slots=2" is not a host's name`},
		{"LSB_MCPU_HOSTS", "login 0 a 2 b 1 a 1 ", "[{a 3} {b 1}]"},
		{"LSB_MCPU_HOSTS", "a 2 b", `"b" has no number of slots`},
		{"LSB_MCPU_HOSTS", "a b", `host a has "b" for its number of slots`},
		{"LSB_DJOB_HOSTFILE", "a\na\nb\n", "[{a 2} {b 1}]"},
		{"LSB_HOSTS", "a a b", "[{a 2} {b 1}]"},
		{"PE_HOSTFILE", "a 2 all.q@a UNDEFINED\nb 1 all.q@b 0,1:0,2\na 4 long.q@a <NULL>\n", "[{a 6} {b 1}]"},
		{"PE_HOSTFILE", "a\n", `"a" has no number of slots`},
		{"PE_HOSTFILE", "a -1 all.q@a UNDEFINED\n", `host a has "-1"`},
	} {
		for variable := range components {
			t.Setenv(variable, "")
		}
		value := c.text
		if strings.HasSuffix(c.variable, "FILE") {
			value = t.TempDir() + "/nodes"
			if err := os.WriteFile(value, []byte(c.text), 0o600); err != nil {
				t.Fatal(err)
			}
		}
		t.Setenv(c.variable, value)
		m, err := components[c.variable].Open(t.Context(), framework.Settings{})
		got := fmt.Sprint(err)
		if err == nil {
			got = fmt.Sprint(m.(launch.Allocator).Hosts())
		}
		if !strings.Contains(got, c.want) {
			t.Errorf("%s with %q gives %s, want %s", c.variable, c.text, got, c.want)
		}
	}
}
