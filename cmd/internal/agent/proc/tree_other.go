//go:build !linux || portable

package proc

import (
	"errors"
	"os"
	"os/exec"
)

// Only Linux has the namespaces that a Tree needs.

func startInit(*exec.Cmd) error          { return errors.ErrUnsupported }
func drained(*os.File) bool              { return false }
func childrenByInnerPid(int) map[int]int { return nil }
func bindTree(int, []int)                {}
