//go:build unix

package dir

import (
	"io/fs"
	"os"
	"syscall"
)

const othersWrite = 0o022

// ours counts root as this user, since it could act as this user anyway.
func ours(info fs.FileInfo) bool {
	stat, ok := info.Sys().(*syscall.Stat_t)
	return ok && (stat.Uid == 0 || int(stat.Uid) == os.Getuid())
}
