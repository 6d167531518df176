// Package memory declares the framework that reports memory being mapped and released, so that a cache
// can drop an address before it is reused.
//
// A rank's [Space] makes the mappings and notifies its subscribers. The selected component decides
// which changes can be detected.
package memory

import "github.com/mca/mca/framework"

// Framework picks the component that sees the most and works here.
var Framework = &framework.Framework[Module]{
	Name:        "memory",
	Description: "reports memory being mapped and released",
	Rule:        framework.PickOne,
}

// Component is a memory component.
type Component = framework.Component[Module]

// A Module says which changes it can see. A module that sees Everything must also be a Watcher.
type Module interface {
	Sees() Sight
	Close() error
}

// Sight is how much a module can see.
type Sight int

// These are the degrees of Sight.
const (
	Nothing    Sight = iota // It sees no changes, so nothing may be cached.
	Calls                   // It sees the calls that are made through the Space.
	Everything              // It also sees other code change the Space's mappings, just after the change.
)

// Sees returns s. With Close, it lets a Sight serve as the module of a component that has no state.
func (s Sight) Sees() Sight { return s }

// Close does nothing.
func (Sight) Close() error { return nil }

// A Watcher learns from the kernel what happens to mappings.
type Watcher interface {
	Watch(mem []byte) error
	Unwatch(mem []byte) error
	// Wait blocks until Drain may have changes to report. It fails once the module is closed.
	Wait() error
	// Drain reports the changes so far, and does not block. The thread that made a change is blocked in
	// the kernel until Drain has read it.
	Drain(report func(Change))
}

// A Change says that a range of addresses no longer holds what it did.
type Change struct {
	Addr, Size uintptr
	Unmapped   bool // If it is false, the range is still mapped but its contents were discarded.
}

// A Region is memory that was mapped or is being released.
type Region struct {
	Addr, Size    uintptr
	FromAllocator bool // It is set if mpi.Alloc made the region, rather than Space.Map.
}

// A Subscriber is told of a mapping once it exists. It is told of a release before it happens, or just
// after if the release bypassed the Space. It is called with the Space locked, so it must be quick and
// must not map or release the Space's memory.
type Subscriber interface {
	Mapped(Region)
	Released(Region)
}

// Subscribers is the framework of subscribers that a user can attach to any program by naming them in
// memory_subscribers. The names of a component's parameters start with memory_<name>_.
var Subscribers = &framework.Framework[SubscriberModule]{
	Name:        "memory_subscribers",
	Description: "hear what the memory component sees",
	Rule:        framework.PickNamed,
	PluginKind:  "memory",
}

// A SubscriberModule is a Subscriber that a component opens, and that must be closed.
type SubscriberModule interface {
	Subscriber
	Close() error
}

// SubscriberComponent is a component of Subscribers.
type SubscriberComponent = framework.Component[SubscriberModule]
