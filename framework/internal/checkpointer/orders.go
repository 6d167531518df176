package checkpointer

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/mca/mca/checkpoint"
	"github.com/mca/mca/checkpoint/snapshot"
	"github.com/mca/mca/framework/internal/checkpointer/protocol"
	"github.com/mca/mca/framework/internal/config"
)

const (
	drainPoll   = 200 * time.Microsecond
	blockedPoll = time.Millisecond
	slowestPoll = 100 * time.Millisecond
)

// A duty is the control goroutine's own state, for one attempt.
type duty struct {
	gathering bool // the coordinator waits for ranks to park
	askedAt   time.Time
	told      []protocol.Wait // what it last heard this rank is blocked on
	toldAt    time.Time
	drain     *order          // until the channels are
	image     *snapshot.Image // It has been captured, and waits for its place.
	place     *snapshot.Place

	stopWriting context.CancelFunc
	written     chan struct{} // nil unless writing has begun
}

// obey is the control goroutine. It runs even while the program is blocked.
func (c *Control) obey() {
	defer close(c.done)
	var d duty
	defer d.abandon()
	for {
		var poll <-chan time.Time
		if d.drain != nil {
			poll = time.After(drainPoll)
		} else if d.gathering {
			poll = time.After(c.pollTime(&d))
		}
		select {
		case o := <-c.orders:
			c.carryOut(&d, o)
		case <-c.signals.snapshot:
			c.signal(false)
		case <-poll:
		case <-c.ctx.Done():
			return
		}
		if d.drain != nil {
			c.tryCapture(&d)
		} else if d.gathering {
			c.tellBlocked(&d)
		}
		if d.image != nil && d.place != nil {
			c.write(&d)
		}
	}
}

// pollTime is how soon to look again at what the rank is blocked on. It grows, since a step may
// last for hours, except while the free cut depends on the answer.
func (c *Control) pollTime(d *duty) time.Duration {
	if c.rt.Config.FreeCut && len(d.told) > 0 {
		return blockedPoll
	}
	return min(blockedPoll+time.Since(d.askedAt)/32, slowestPoll)
}

func (d *duty) abandon() {
	if d.written != nil {
		d.stopWriting()
		<-d.written
	}
}

func (c *Control) carryOut(d *duty, o order) {
	switch o.Kind {
	case protocol.Ask, protocol.Gather:
		*d = duty{gathering: true, askedAt: time.Now()}
	case protocol.Quiesce:
		d.gathering = false
	case protocol.Drain:
		d.drain = &o
	case protocol.Write:
		d.place = &o.Place
	case protocol.Resume:
		c.carryOn()
	case protocol.End:
		if o.Attempt != 0 {
			c.end(d, o)
		}
	default:
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	// Setting the bit and reading the count in one step is what makes the count binding.
	word, inCall := c.word.Or(1), c.seat.InCall()
	if r, ok := c.seat.Hear(o.Order, word>>1); ok {
		c.report(r, nil)
	}
	if inCall && !c.seat.InCall() {
		c.callErr = o.Err
	}
	switch {
	case o.Kind == protocol.Ask && c.waiting.Valid():
		c.waiting.Cancel(errWithdraw)
	case o.Kind == protocol.Quiesce:
		c.quiesce = &o
	case o.Kind == protocol.End:
		c.quiesce = nil
	}
	c.seen, c.stopped = max(c.seen, o.Attempt), c.stopped || o.Kind == protocol.End && o.Goal.Stop
	c.flag()
	select {
	case c.changed <- struct{}{}:
	default:
	}
}

// tellBlocked keeps the coordinator informed of what holds up this rank. It
// repeats itself now and then, since the coordinator forgets what it has acted on.
func (c *Control) tellBlocked(d *duty) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.seat.Expected() || c.waiting.Valid() {
		d.told = nil
		return
	}
	var waits []protocol.Wait
	for _, w := range c.engine.Waits() {
		waits = append(waits, protocol.Wait{Rank: w.Peer, Received: w.Received, Absorbed: w.Absorbed, What: w.What})
	}
	if !slices.Equal(waits, d.told) || len(waits) > 0 && c.rt.Config.FreeCut && time.Since(d.toldAt) > 5*blockedPoll {
		d.told, d.toldAt = waits, time.Now()
		c.report(protocol.Report{Kind: protocol.Blocked, Attempt: c.seat.Attempt(), Waits: waits}, nil)
	}
}

func (c *Control) tryCapture(d *duty) {
	o := *d.drain
	drained, err := c.engine.Drained(o.Count)
	if !drained && err == nil {
		return
	}
	d.drain = nil
	if err == nil {
		err = c.rt.Enter(c.ctx, checkpoint.Checkpoint)
	}
	var image *snapshot.Image
	if err == nil && o.Goal.Snapshot {
		// Only a program that goes on meanwhile needs its state copied.
		image, err = c.capture(config.Async.Get(c.params()) && !o.Goal.Stop && !o.Goal.Reopen && o.Call == 0)
	}
	c.report(protocol.Report{Kind: protocol.Captured, Attempt: o.Attempt, Err: text(err)}, nil)
	if err == nil {
		d.image = image
	}
}

// write stores the captured image in the background.
func (c *Control) write(d *duty) {
	image, place := d.image, *d.place
	ctx, cancel := context.WithCancel(c.ctx)
	written := make(chan struct{})
	d.image, d.stopWriting, d.written = nil, cancel, written
	go func() {
		defer close(written)
		err := image.Write(ctx, c.rt.Store, place, config.Compress.Get(c.params()) == "zstd")
		c.report(protocol.Report{Kind: protocol.Written, Attempt: place.Attempt, Err: text(err)}, &image.Share)
	}()
}

func text(err error) string {
	if err == nil {
		return ""
	}
	return err.Error()
}

func (c *Control) capture(detach bool) (*snapshot.Image, error) {
	c.mu.Lock()
	state, comms, setUp, site := c.state, c.frozen, c.setUp, c.parkedAt
	c.mu.Unlock()
	messages, data, err := messagesInFlight(c.engine.Held(), comms, setUp)
	if err != nil {
		return nil, err
	}
	image, err := state.Capture(detach)
	if err != nil {
		return nil, err
	}
	image.SafePoints, image.Communicators = c.word.Load()>>1, describe(comms[:setUp])
	image.CallSite = site
	image.AddMessages(messages, data)
	return image, nil
}

func (c *Control) carryOn() {
	if err := c.rt.Enter(c.ctx, checkpoint.Continue); err != nil {
		c.fail(err)
	}
}

// fail ends a rank whose layers cannot go on.
func (c *Control) fail(err error) {
	c.engine.Fail(err)
	c.cancel(err)
}

// end does all that must be done before the program may leave its safe point.
func (c *Control) end(d *duty, o order) {
	d.abandon()
	if d.written != nil && o.Err != "" && !o.KeepData {
		place := *d.place
		c.discarding.Go(func() { place.Discard(c.ctx, c.rt.Store, c.rt.ID.Rank) }) // The store may be what hangs.
	}
	if *d = (duty{}); !o.Goal.Reopen {
		c.carryOn()
		return
	}
	refused, err := c.rt.Reopen(c.ctx, o.Settings)
	if err != nil {
		c.fail(err)
	}
	if c.coord != nil {
		c.coord.post(func() { c.coord.reopened(cmp.Or(err, refused)) })
	}
}
