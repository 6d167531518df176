// Package components links mca's standard components and the plugin loader into a program:
//
//	import _ "github.com/mca/mca/components"
//
// Each component lives in components/<framework>/<name>, and can also be imported on its own.
package components

import (
	// Each component registers itself when it is imported.
	_ "github.com/mca/mca/components/bootstrap/env"
	_ "github.com/mca/mca/components/bootstrap/single"
	_ "github.com/mca/mca/components/btl/self"
	_ "github.com/mca/mca/components/btl/tcp"
	_ "github.com/mca/mca/components/coll/tuned"
	_ "github.com/mca/mca/components/crs/criu"
	_ "github.com/mca/mca/components/crs/self"
	_ "github.com/mca/mca/components/memory/alloc"
	_ "github.com/mca/mca/components/memory/none"
	_ "github.com/mca/mca/components/oob/tcp"
	_ "github.com/mca/mca/components/store/dir"
	_ "github.com/mca/mca/components/trace/stats"
	_ "github.com/mca/mca/components/trace/timeline"
)
