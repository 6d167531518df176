//go:build !linux || portable

package proc

import (
	"errors"
	"os/exec"
)

// allowedCores pretends that there is one core, so that a request to bind reaches startBound and gets its error.
func allowedCores() [][]int { return [][]int{{0}} }

func reserve([]int) bool { return true }

func startBound(*exec.Cmd, []int) error {
	return errors.New("only Linux can bind it to cores; leave out --bind-to")
}
