// Package components links mca's standard components and the plugin loader into a program:
//
//	import _ "github.com/mca/mca/components"
//
// Each lives in components/<framework>/<name>, and can be imported alone instead.
package components

import (
	// Each registers itself.
	_ "github.com/mca/mca/components/bootstrap/env"
	_ "github.com/mca/mca/components/bootstrap/single"
	_ "github.com/mca/mca/components/btl/self"
	_ "github.com/mca/mca/components/btl/tcp"
	_ "github.com/mca/mca/components/coll/tuned"
	_ "github.com/mca/mca/components/memory/alloc"
	_ "github.com/mca/mca/components/memory/none"
	_ "github.com/mca/mca/components/oob/tcp"
	_ "github.com/mca/mca/components/store/dir"
)
