package exec_test

import (
	"strings"
	"testing"

	"github.com/mca/mca/framework"
	"github.com/mca/mca/framework/launch/launchtest"
	"github.com/mca/mca/params"
	"github.com/mca/mca/plugins/examples/exec"
)

func TestConformance(t *testing.T) {
	launchtest.Run(t, exec.Component, "pod", "launch_exec_command=env POD={host}")
	launchtest.Run(t, exec.Component, "pod", "launch_exec_command=env POD={host} sh -c {command}")
}

// output runs argv on host, and returns what it printed or why it could not run.
func output(t *testing.T, template, host string, argv ...string) string {
	set, err := params.Resolve(exec.Component.Params, []params.Setting{{Name: "launch_exec_command", Value: template}})
	if err != nil {
		t.Fatal(err)
	}
	m, err := exec.Component.Open(t.Context(), framework.Settings{Params: set})
	if err != nil {
		return err.Error()
	}
	cmd, err := m.Command(t.Context(), host, argv)
	if err != nil {
		return err.Error()
	}
	out, err := cmd.Output()
	if err != nil {
		t.Fatal(err)
	}
	return string(out)
}

func TestTextStaysText(t *testing.T) {
	const host = `a b'$(echo c);{command}`
	want := `<two words><pod/` + host + `><{host}><#><~>`
	if got := output(t, `printf '<%s>' "two words" pod/{host}`, host, "{host}", "#", "~"); got != want {
		t.Errorf("got %s, want %s", got, want)
	}
	want = "<#x><~><{a,b}><\xff>"
	got := output(t, `env POD={host} sh -c {command}`, host, "printf", "<%s>", "#x", "~", "{a,b}", "\xff")
	if got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestMistakes(t *testing.T) {
	for _, c := range []struct{ template, host, want string }{
		{"", "pod", "is empty"},
		{"env", "pod", "lacks {host}"},
		{"env {hots}", "pod", "has {hots}"},
		{"env '{host}", "pod", "cannot be split"},
		{"no-such-command {host}", "pod", "correct launch_exec_command"},
		{"env {host}", "-i", "for a flag"},
	} {
		if got := output(t, c.template, c.host, "true"); !strings.Contains(got, c.want) {
			t.Errorf("%q gives %q, want %q", c.template, got, c.want)
		}
	}
}
