package main

import (
	"fmt"
	"os"
	"strings"
	"syscall"
	"testing"
)

const siteCommand = `package main

import (
	"github.com/mca/mca/cmd/command"
	_ "example.org/site/safe/component"
)

func main() { command.Main() }
`

// One module outside the tree serves for all of this, since each build costs seconds.
func TestStoreWithAPassword(t *testing.T) {
	module, dir := t.TempDir()+"/module", t.TempDir()+"/ckpt"
	t.Setenv("CGO_ENABLED", "0")
	t.Setenv("MCA_PARAM_plugin_path", t.TempDir()+"/plugins")
	mca(t, 0, "go build", "plugin", "new", "store", "vault", module, "--module", "example.org/site/safe")
	if strings.Contains(string(must(os.ReadFile(module+"/go.mod"))), "replace") {
		t.Error("go install would refuse this go.mod")
	}
	must(0, os.WriteFile(module+"/component/component.go", must(os.ReadFile("testdata/vault/vault.go")), 0o644))
	mca(t, 0, "declines here: store_vault_pin is not set\ninstalled store vault", "plugin", "install", module)

	t.Setenv("MCA_PARAM_store", "vault")
	hidden := func(where, text string) {
		t.Helper()
		if strings.Contains(text, "hunter") {
			t.Errorf("%s shows the password:\n%s", where, text)
		}
	}
	hidden("info", mca(t, 0, `"value": "\*+"`, "info", "--json", "--param", "store_vault_pin=hunter2"))
	hidden("an error", mca(t, 2, "did you mean", "run", "--param", "store_vault_pni=hunter2", "hello"))
	hidden("the plugin's error", mca(t, 1, "wrong pin", "run", "--param", "store_vault_pin=hunter3",
		"--param", "log_level=debug", "--param", "checkpoint_dir="+dir, "hello"))

	j := start(t, 2, "run", "-n", "2", "--param", "store_vault_pin=hunter2", "-x", "MCA_PARAM_store_vault_pin=hunter2",
		"--param", "checkpoint_dir="+dir, "--param", "log_level=info", "ranks", "count")
	for _, pid := range append(children(j.pids[0]), j.Process.Pid, procField(j.pids[0], "PPid"), j.pids[0]) {
		hidden("an argument list", string(must(os.ReadFile(fmt.Sprintf("/proc/%d/cmdline", pid)))))
	}
	mca(t, 0, "snapshot", "checkpoint", dir)
	shell(t, shIn(dir, "grep -l vault mca-store.json && ! grep -r hunter ."), 0, "mca-store.json\n")
	kill(t, j.Process.Pid, syscall.SIGTERM)
	j.ends(75, `(?s).*logging in.*pin=\*+.*# give store_vault_pin again\n.*`)
	hidden("the log", j.stderr.String())
	mca(t, 0, "restored true", "restart", "--param", "store_vault_pin=hunter2", dir)

	// Five lines make an mca that has the component compiled in.
	must(0, os.Mkdir(module+"/site", 0o755))
	must(0, os.WriteFile(module+"/site/main.go", []byte(siteCommand), 0o644))
	goIn(t, module+"/site", "build")
	mca(t, 0, "removed", "plugin", "remove", "vault")
	shell(t, shIn(dir, "MCA_PARAM_store_vault_pin=hunter2 "+module+"/site/site snapshot verify "+dir+" >/dev/null"), 0, "")
	shell(t, shIn(dir, "MCA_PARAM_store= "+module+"/site/site run -n 2 hello"), 0, "(.* of 2.*\n){2}")
}
