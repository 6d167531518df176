//go:build !race

package shmem

// seal stamps a slot, with the ordering of an atomic store. Go's atomic store is
// an exchange, before which the polling reader can take the half-written line
// away; a plain store and then a fence writes it in one go. It also starts to
// fetch a slot that will be written soon, so that the fence after that is quick.
//
//go:noescape
func seal(s *slot, stamp uint64, ahead *slot)
