// Package model lets tests run a small concurrent algorithm in every order of its steps.
//
// Memory is a few words. As on amd64, each thread's plain stores wait in a buffer of its own
// and reach memory in order, at any later time, so a later load can overtake them. That is the
// one reordering that hw.Publish allows. Elsewhere Publish is an atomic store, which Go orders
// with all other atomic operations, so what holds here holds on arm64 too.
package model

import (
	"runtime"
	"slices"
)

// Memory is what the threads share.
type Memory [8]int

// A Thread is one thread's view of the memory. Each of its methods is one step.
type Thread struct {
	system *system
	buffer []store
	resume chan bool // It carries false when the run is abandoned.
	until  func() bool
	done   bool
}

type store struct{ address, value int }

type system struct {
	memory  Memory
	threads []*Thread
	stepped chan struct{}
}

// Load reads a word, from the thread's own buffer if it is there.
func (t *Thread) Load(address int) int {
	t.step(nil)
	return t.read(address)
}

// Await waits until a word has the value.
func (t *Thread) Await(address, value int) { t.step(func() bool { return t.read(address) == value }) }

// Publish is a plain store.
func (t *Thread) Publish(address, value int) { t.buffer = append(t.buffer, store{address, value}) }

// Swap is a locked instruction, which first empties the thread's buffer.
func (t *Thread) Swap(address, value int) (old int) {
	t.step(nil)
	t.flush(len(t.buffer))
	old, t.system.memory[address] = t.system.memory[address], value
	return old
}

// FenceAll empties every thread's buffer, as membarrier does.
func (t *Thread) FenceAll() {
	t.step(nil)
	for _, other := range t.system.threads {
		other.flush(len(other.buffer))
	}
}

func (t *Thread) read(address int) int {
	for _, s := range slices.Backward(t.buffer) {
		if s.address == address {
			return s.value
		}
	}
	return t.system.memory[address]
}

func (t *Thread) flush(n int) {
	for _, s := range t.buffer[:n] {
		t.system.memory[s.address] = s.value
	}
	t.buffer = t.buffer[n:]
}

// step hands control back until this thread is chosen, and until holds if there is one.
func (t *Thread) step(until func() bool) {
	t.until = until
	t.system.stepped <- struct{}{}
	if !<-t.resume {
		runtime.Goexit()
	}
}

// Holds reports whether a program is right in every order. program makes its threads afresh
// for each run, and says whether the run went right. A run in which all threads wait has not.
func Holds(start Memory, program func() (threads []func(*Thread), right func() bool)) bool {
	for choices := []int{}; ; {
		threads, right := program()
		options, ended := run(start, threads, choices)
		if !ended || !right() {
			return false
		}
		// The next run differs in the last choice that has another option.
		choices = append(choices, make([]int, len(options)-len(choices))...)
		for len(choices) > 0 && choices[len(choices)-1] == options[len(choices)-1]-1 {
			choices = choices[:len(choices)-1]
		}
		if len(choices) == 0 {
			return true
		}
		choices[len(choices)-1]++
	}
}

// run follows the choices and then always takes the first. It returns how many there were at each point.
func run(start Memory, threads []func(*Thread), choices []int) (options []int, ended bool) {
	s := &system{memory: start, stepped: make(chan struct{})}
	for _, body := range threads {
		t := &Thread{system: s, resume: make(chan bool)}
		s.threads = append(s.threads, t)
		defer close(t.resume)
		go func() {
			body(t)
			t.done = true
			s.stepped <- struct{}{}
		}()
		<-s.stepped
	}
	for slices.ContainsFunc(s.threads, func(t *Thread) bool { return !t.done }) {
		moves, choice := s.moves(), 0
		if len(moves) == 0 {
			return options, false
		}
		if len(options) < len(choices) {
			choice = choices[len(options)]
		}
		options = append(options, len(moves))
		moves[choice]()
	}
	return options, true
}

func (s *system) moves() (moves []func()) {
	for _, t := range s.threads {
		if !t.done && (t.until == nil || t.until()) {
			moves = append(moves, func() {
				t.resume <- true
				<-s.stepped
			})
		}
		if len(t.buffer) > 0 {
			moves = append(moves, func() { t.flush(1) })
		}
	}
	return moves
}
