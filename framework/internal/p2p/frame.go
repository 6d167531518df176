package p2p

import "github.com/mca/mca/framework/btl"

// A frame's kind is the top byte of Header.A. The other fields depend on it:
//
//	kind       rest of A   B           C           payload
//	eager      context     source,tag              the message
//	offer      context     source,tag  send's id   size, and perhaps where to read it
//	paidOffer  the same, for a message that has the credit to be eager and is copied once instead
//	syncOffer  the same, from a sender that waits to be matched
//	withdraw   context     source,tag  send's id
//	withdrawn              send's id
//	accept     size        send's id   recv's id
//	piece      offset      recv's id               part of the message
//	help       start       send's id   ticket      recv's id, end, and where to write
//	wrote      failed      recv's id
//	fin                    send's id
//	credit     bytes
//	label      context     source,tag  checksum    the type of the message that follows
//	skipOffers count       (so many messages that have the credit are to be eager)
//	wake       (a member that the receiver sleeps on has come to their meeting)
//	watch      (asks for finished)
//	finished   (the program has returned, and will send nothing more)
type kind uint8

const (
	kindEager kind = iota + 1
	kindOffer
	kindSyncOffer
	kindWithdraw
	kindWithdrawn
	kindAccept
	kindPiece
	kindHelp
	kindWrote
	kindFin
	kindCredit
	kindWatch
	kindFinished
	kindLabel
	kindPaidOffer
	kindWake
	kindSkipOffers

	kindKept // This is no frame, but a held message whose data is not from the pool.
)

const kindShift = 56

func header(k kind, a, b, c uint64) btl.Header {
	return btl.Header{A: uint64(k)<<kindShift | a, B: b, C: c}
}

func split(h btl.Header) (k kind, a uint64) { return kind(h.A >> kindShift), h.A & (1<<kindShift - 1) }

func (v Envelope) pair() uint64 { return uint64(uint32(v.Source))<<32 | uint64(uint32(v.Tag)) }

func (v Envelope) header(k kind, id uint64) btl.Header { return header(k, v.Context, v.pair(), id) }

func envelopeOf(h btl.Header) Envelope {
	_, context := split(h)
	return Envelope{context, int32(h.B >> 32), int32(h.B)}
}
