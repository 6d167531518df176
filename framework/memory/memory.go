// Package memory declares the framework that reports memory being mapped and
// released, so that what is known about an address can be forgotten in time.
//
// A rank's [Space] makes the mappings and tells its subscribers. The selected
// component decides how much they get to hear.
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

// A Module says what it can see. One that sees Everything is also a Watcher.
type Module interface {
	Sees() Sight
	Close() error
}

// Sight is how much a module can see.
type Sight int

// The degrees of Sight.
const (
	Nothing    Sight = iota // so nothing may be cached
	Calls                   // what is done through the Space
	Everything              // also what anybody else does to the Space's mappings, just after the fact
)

// Sees makes a Sight the whole module of a component that needs nothing else.
func (s Sight) Sees() Sight { return s }

// Close does nothing.
func (Sight) Close() error { return nil }

// A Watcher learns from the kernel what happens to mappings.
type Watcher interface {
	Watch(mem []byte) error
	Unwatch(mem []byte) error
	// Wait blocks until Drain may have something. It fails once the module is closed.
	Wait() error
	// Drain reports the changes so far, and does not block. The thread that made
	// a change stays in the kernel until then.
	Drain(report func(Change))
}

// A Change says that a range of addresses no longer holds what it did.
type Change struct {
	Addr, Size uintptr
	Unmapped   bool // or only its contents were thrown away
}

// A Region is memory that was mapped or is being released.
type Region struct {
	Addr, Size    uintptr
	FromAllocator bool // mpi.Alloc made it, rather than Space.Map
}

// A Subscriber hears of a mapping once it exists, and of a release before it
// happens, or just after if somebody else did it. It is called with the Space
// locked, so it must be quick and must not map or release the Space's memory.
type Subscriber interface {
	Mapped(Region)
	Released(Region)
}

// Subscribers is the framework of subscribers that a user attaches to any
// program, by naming them in memory_subscribers. A component's parameters are
// called memory_<name>_...
var Subscribers = &framework.Framework[SubscriberModule]{
	Name:        "memory_subscribers",
	Description: "hear what the memory component sees",
	Rule:        framework.PickNamed,
	PluginKind:  "memory",
}

// A SubscriberModule is a Subscriber with a life of its own.
type SubscriberModule interface {
	Subscriber
	Close() error
}

// SubscriberComponent is a component of Subscribers.
type SubscriberComponent = framework.Component[SubscriberModule]
