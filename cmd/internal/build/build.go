// Package build owns the version of the mca command.
package build

import "runtime/debug"

// version is for a packager to set, with the linker's -X.
var version string

// Version returns the version that the packager set, or else the one that the go command recorded for the module.
func Version() string {
	if version != "" {
		return version
	}
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" && info.Main.Version != "(devel)" {
		return info.Main.Version
	}
	return "devel"
}
