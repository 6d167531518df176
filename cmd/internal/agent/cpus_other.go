//go:build !linux || portable

package agent

import (
	"errors"
	"os/exec"
	"syscall"
)

// allowedCores makes up one, so that asking for a binding gets startBound's answer.
func allowedCores() [][]int { return [][]int{{0}} }

func startBound(*exec.Cmd, []int) error {
	return errors.New("only Linux can bind it to cores; leave out --bind-to")
}

func groupLeader() *syscall.SysProcAttr { return &syscall.SysProcAttr{Setpgid: true} }
