package dir

import "io/fs"

// Windows has access lists in place of modes, and it is left to those.

const othersWrite = 0

func ours(fs.FileInfo) bool { return true }
