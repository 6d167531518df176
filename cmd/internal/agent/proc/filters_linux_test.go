//go:build !portable

package proc

import (
	"os/exec"
	"strings"
	"testing"
	"time"
)

func TestBusyFilterIsNotAwaitedForever(t *testing.T) {
	defer func(limit time.Duration) { filterLimit = limit }(filterLimit)
	filterLimit = time.Millisecond
	var warning string
	p := &Process{cmd: exec.Command("sh", "-c", "while :; do :; done"), warn: func(text string) { warning = text }}
	p.cmd.Stdin, p.cmd.SysProcAttr = strings.NewReader(""), groupLeader()
	if err := p.cmd.Start(); err != nil {
		t.Fatal(err)
	}
	p.pid = p.cmd.Process.Pid
	p.awaitFilters()
	p.Kill()
	if err := p.cmd.Wait(); err == nil || !strings.Contains(warning, "its sh was still running") {
		t.Errorf("the loop ended with %v, and the warning is %q", err, warning)
	}
}
