// Package build says which mca this is.
package build

import "runtime/debug"

// version is for a packager to set, with the linker's -X.
var version string

// Version is the packager's, or else the module's as the go command recorded it.
func Version() string {
	if version != "" {
		return version
	}
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" && info.Main.Version != "(devel)" {
		return info.Main.Version
	}
	return "devel"
}
