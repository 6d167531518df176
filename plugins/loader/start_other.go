//go:build unix && (!linux || portable)

package loader

import (
	"os/exec"
	"syscall"
)

// startPlugin starts the plugin. If the rank is killed, the plugin exits because its side channel closes.
func startPlugin(cmd *exec.Cmd) error {
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	return cmd.Start()
}
