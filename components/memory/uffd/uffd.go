// Package uffd is the memory component that asks the kernel, through
// userfaultfd, to report whatever anybody does to mca's mappings.
package uffd

import "github.com/mca/mca/framework/memory"

// Component is the uffd memory component.
var Component = memory.Component{
	Name:        "uffd",
	Description: "also sees anybody's munmap, mremap, madvise or overlay of mca's mappings",
	Priority:    80,
	Open:        open,
}

func init() { memory.Framework.Register(Component) }
