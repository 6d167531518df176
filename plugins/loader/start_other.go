//go:build unix && (!linux || portable)

package loader

import (
	"os/exec"
	"syscall"
)

// startPlugin leaves it to the side channel to end a plugin whose rank is killed.
func startPlugin(cmd *exec.Cmd) error {
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	return cmd.Start()
}
