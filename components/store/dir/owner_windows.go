package dir

import (
	"io/fs"
	"os"
	"sync"
)

var publishing sync.Mutex

// lockFolder keeps out only this process's other publishers, since Windows cannot lock a folder.
func lockFolder(*os.File) (unlock func()) {
	publishing.Lock()
	return publishing.Unlock
}

// Windows has access lists in place of modes, and those alone decide who may write a snapshot.

const othersWrite = 0

func ownedByUser(fs.FileInfo) bool { return true }
