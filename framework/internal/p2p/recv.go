package p2p

import "context"

// In these calls source is the world rank that v.Source stands for, or Any.

// Recv waits for a message and puts it in buf.
func (e *Engine) Recv(ctx context.Context, source int, v Envelope, buf []byte) (s Status, err error) {
	ctxErr := ctx.Err()
	e.mu.Lock()
	p, likely := e.peerFast(ctxErr, source), v
	if v.Wild() {
		p, likely = e.predict(ctxErr, v)
	}
	if size, ok := e.expect(p, likely, v, buf); ok {
		s = Status{likely.Source, likely.Tag, size, 0}
	} else {
		s, err = e.receive(ctx, receiving, source, v, buf, nil)
	}
	e.mu.Unlock()
	return s, err
}

// predict guesses that a wildcard's message will be like the last one that a wildcard took. It may return nil.
func (e *Engine) predict(ctxErr error, v Envelope) (*peer, Envelope) {
	if e.recent == nil || !v.Matches(e.recentEnvelope) {
		return nil, v
	}
	return e.peerFast(ctxErr, e.recent.rank), e.recentEnvelope
}

// expect receives for v with no request, in the commonest case: no earlier message or
// receive is in the way, and the very next frame is the likely message. p may be nil.
func (e *Engine) expect(p *peer, likely, v Envelope, buf []byte) (size int, ok bool) {
	if p == nil || p.expecter == nil || !e.mayPollPeer() || likely.Tag == Any ||
		!e.posted.Empty() && e.posted.Earliest(likely) != nil ||
		!e.unexpected.Empty() && e.unexpected.Earliest(v) != nil {
		return 0, false
	}
	e.markPolling()
	e.polls++
	size, ok = p.expecter.Expect(p.rank, headerOf(likely, kindEager, 0), buf, e.tightPolls())
	if ok {
		p.count(size)
		e.returnCredit(p, size)
	}
	return size, ok
}

// expectPosted is expect for the posted receives, in order, while their messages are next.
// It polls only until wanted is done.
func (e *Engine) expectPosted(wanted *request) {
	for range costlyPolls {
		head := e.posted.Head()
		if head == nil {
			return
		}
		r := head.Owner
		if r.peer == nil || r.peer.expecter == nil || head.Tag == Any || !r.takes(0) || e.posted.Overtaken() {
			return
		}
		polls := e.tightPolls()
		if wanted.state == done {
			polls = 0
		}
		size, ok := r.peer.expecter.Expect(r.peer.rank, headerOf(r.entry.Envelope, kindEager, 0), r.buf, polls)
		if !ok {
			return
		}
		e.posted.Remove(head)
		e.received(r, r.peer, r.entry.Envelope, size)
		if e.failure != nil {
			return
		}
	}
}

// RecvGrow waits for a message and puts it in the buffer that grow returns for
// its size. grow runs under the engine's lock.
func (e *Engine) RecvGrow(ctx context.Context, source int, v Envelope, grow func(size int) []byte) (Status, error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.receive(ctx, receiving, source, v, nil, grow)
}

// Probe waits for a message and leaves it to be received.
func (e *Engine) Probe(ctx context.Context, source int, v Envelope) (Status, error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.receive(ctx, probing, source, v, nil, nil)
}

func (e *Engine) receive(
	ctx context.Context, as role, source int, v Envelope, buf []byte, grow func(int) []byte,
) (Status, error) {
	p, err := e.peerSlow(ctx, source)
	if err != nil {
		return Status{}, err
	}
	r := e.newRequest(ctx, as, p, v, buf)
	r.grow = grow
	e.postRecv(r)
	return e.finish(r)
}

// Irecv starts a Recv.
func (e *Engine) Irecv(ctx context.Context, source int, v Envelope, buf []byte) (h Handle, err error) {
	ctxErr := ctx.Err()
	e.mu.Lock()
	p := e.peerFast(ctxErr, source)
	if p == nil {
		p, err = e.peerSlow(ctx, source)
	}
	if err == nil {
		// This is newRequest and postRecv, without their calls.
		r := e.recycleRequest()
		if r == nil {
			r = e.takeRequest()
		}
		r.start(ctx, receiving, p, v, buf)
		if !r.listed {
			e.list(r)
		}
		if e.unexpected.Empty() {
			e.posted.Add(&r.entry)
		} else {
			e.postRecv(r)
		}
		h = e.newHandle(r)
	}
	e.mu.Unlock()
	return h, err
}

// IrecvGrow starts a RecvGrow.
func (e *Engine) IrecvGrow(ctx context.Context, source int, v Envelope, grow func(size int) []byte) (Handle, error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	p, err := e.peerSlow(ctx, source)
	if err != nil {
		return Handle{}, err
	}
	r := e.newRequest(ctx, receiving, p, v, nil)
	r.grow = grow
	e.postRecv(r)
	return e.newHandle(r), nil
}

// Iprobe is Probe without the wait.
func (e *Engine) Iprobe(ctx context.Context, source int, v Envelope) (Status, bool, error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	m, err := e.peek(ctx, source, v)
	if m == nil {
		return Status{}, false, err
	}
	return m.status(), true, nil
}

// peek returns the first message that fits, or nil if there is none even after some progress.
func (e *Engine) peek(ctx context.Context, source int, v Envelope) (*message, error) {
	if _, err := e.peerSlow(ctx, source); err != nil {
		return nil, err
	}
	if m := e.unexpected.Earliest(v); m != nil {
		return m, nil
	}
	e.progressOrYield()
	return e.unexpected.Earliest(v), nil
}

// Exchange sends one message and receives another at the same time. If either
// fails, the other is cancelled unless it has been matched.
func (e *Engine) Exchange(
	ctx context.Context, dest int, out Envelope, send []byte, source int, in Envelope, recv []byte,
) (status Status, sendErr, recvErr error) {
	ctxErr := ctx.Err()
	e.mu.Lock()
	to, from := e.peerFast(ctxErr, dest), e.peerFast(ctxErr, source)
	if to == nil || from == nil {
		if to, sendErr = e.peerSlow(ctx, dest); sendErr == nil {
			from, sendErr = e.peerSlow(ctx, source)
		}
		if sendErr != nil {
			e.mu.Unlock()
			return Status{}, sendErr, sendErr
		}
	}
	var s *request
	eager := to.countAndTakeCredit(len(send), Standard)
	if !eager || to.queue.len > 0 || !to.module.Send(dest, headerOf(out, kindEager, 0), send) {
		s = e.startSend(ctx, to, out, send, eager, Standard)
	} else if size, ok := e.expect(from, in, in, recv); ok {
		e.mu.Unlock()
		return Status{in.Source, in.Tag, size, 0}, nil, nil
	}
	r := e.newRequest(ctx, receiving, from, in, recv)
	e.postRecv(r)
	if s != nil {
		if _, sendErr = e.finish(s); sendErr != nil {
			e.cancel(r, sendErr)
		}
	}
	status, recvErr = e.finish(r)
	e.mu.Unlock()
	return status, sendErr, recvErr
}
