package p2p

import "github.com/mca/mca/framework/btl"

// Credit bounds what a receiver holds for one sender. A message within the btl's
// eager limit is sent whole while credit lasts. Any other sends only an RTS, which
// takes no credit, so it never blocks the messages behind it.
const (
	creditWindow = 4 << 20
	creditBatch  = 256 << 10 // Credit goes back in lumps this big.
	overhead     = 256       // Holding a message costs this much beyond its bytes.

	// Larger messages leave enough credit for a thousand small ones.
	smallMessage = 1 << 10
	smallReserve = 2 << 20
)

// countAndTakeCredit counts a message, and takes the credit for it if it can be eager.
func (p *peer) countAndTakeCredit(size int, mode Mode) bool {
	p.sent++
	p.sentBytes += uint64(size)
	return mode == Standard && size <= p.longestFrame && p.takeCredit(size)
}

func (p *peer) takeCredit(size int) bool {
	left := p.credit - size - overhead
	if size > p.limits.Eager || left < 0 || size > smallMessage && left < smallReserve {
		return false
	}
	p.credit = left
	return true
}

// returnCredit gives back the credit of an eager message that has been received.
func (e *Engine) returnCredit(p *peer, size int) {
	p.owed += size + overhead
	if p.owed >= creditBatch && e.modules != nil { // Credit starts afresh with new modules.
		e.sendCredit(p)
	}
}

func (e *Engine) sendCredit(p *peer) {
	e.sendFrame(p, frame{header: header(kindCredit, uint64(p.owed), 0, 0)})
	p.owed = 0
}

func (*Engine) onCredit(p *peer, h btl.Header, _ []byte) bool {
	_, bytes := split(h)
	p.credit += int(bytes)
	return true
}
