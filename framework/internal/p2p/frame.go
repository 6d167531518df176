package p2p

import "github.com/mca/mca/framework/btl"

// A frame's kind is the top byte of Header.A. The other fields depend on it:
//
//	kind        rest of A   B           C           payload
//	eager       context     source,tag              the message
//	RTS         context     source,tag  send's id   size, and perhaps where to read it
//	eagerRTS    as RTS, for a message that has the credit to be eager but may be copied once instead
//	syncRTS     as RTS, from a sender that waits to be matched
//	cancel      context     source,tag  send's id
//	cancelled               send's id
//	CTS         size        send's id   recv's id
//	fragment    offset      recv's id               part of the message
//	putRequest  start       send's id   ticket      recv's id, end, and where to write
//	putDone     failed      recv's id
//	fin                     send's id
//	credit      bytes
//	skipRTS     how many messages are to be eager in place of an eagerRTS
//	label       context     source,tag  checksum    the type of the message that follows
//	wake        says that the sender has come to a meeting
//	seal        is the last frame before the btls close
//	watch       asks for finished
//	finished    says that the program has returned, and will send nothing more
//	write       order       offset                  what to put there
//	order       order       offset                  its operands, or their last part
//	question    as order, with the asker's id in C
//	orderPart                                       an earlier part of them
//	recall      order                   asker's id
//	flush                               asker's id
//	answer      outcome     asker's id              the next part of the answer
type kind uint8

const (
	kindEager kind = iota + 1
	kindRTS
	kindEagerRTS
	kindSyncRTS
	kindCancel
	kindCancelled
	kindCTS
	kindFragment
	kindPutRequest
	kindPutDone
	kindFin
	kindCredit
	kindSkipRTS
	kindLabel
	kindWake
	kindWatch
	kindFinished
	kindWrite
	kindOrder
	kindQuestion
	kindOrderPart
	kindRecall
	kindFlush
	kindAnswer
	kindSeal

	kindAbsorbed // This is no frame, but an unexpected message whose data is not from the pool.
)

const kindShift = 56

func header(k kind, a, b, c uint64) btl.Header {
	return btl.Header{A: uint64(k)<<kindShift | a, B: b, C: c}
}

func split(h btl.Header) (k kind, a uint64) { return kind(h.A >> kindShift), h.A & (1<<kindShift - 1) }

func headerOf(v Envelope, k kind, id uint64) btl.Header {
	return header(k, v.Context, v.SourceAndTag(), id)
}

func envelopeOf(h btl.Header) Envelope {
	_, context := split(h)
	return Envelope{Context: context, Source: int32(h.B >> 32), Tag: int32(h.B)}
}
