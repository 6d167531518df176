package params

import (
	"os"
	"strings"
	"unsafe"
)

// ownArgs holds the memory that ps shows. From here on os.Args holds copies, so no other string points into that
// memory, short of one that a package took before this one was initialized.
var ownArgs = func() []string {
	own := append([]string(nil), os.Args...)
	for i, arg := range own {
		os.Args[i] = strings.Clone(arg)
	}
	return own
}()

// HideArgs overwrites the secrets in the argument list that other users see of this process, and leaves os.Args as
// it is. Until the call they are visible, so a file or the environment is the better way to give one.
func (s *Set) HideArgs() {
	for i, arg := range ownArgs {
		name, value, length := flagEndingAt(ownArgs, i)
		if length == 0 {
			name, value = variableIn(arg)
		}
		if value != "" && s.IsSecret(name) {
			memory := unsafe.Slice(unsafe.StringData(value), len(value)) // The system's arguments are writable.
			copy(memory, strings.Repeat("*", len(value)))
		}
	}
}
