package p2p

import "context"

// In these calls source is the world rank that v.Source stands for, or Any.

// Recv waits for a message and puts it in buf.
func (e *Engine) Recv(ctx context.Context, source int, v Envelope, buf []byte) (s Status, err error) {
	e.mu.Lock()
	if size, ok := e.expect(e.known(ctx.Err(), source), v, buf); ok {
		s = Status{v.Source, v.Tag, size, 0}
	} else {
		s, err = e.receive(ctx, receiving, source, v, buf, nil)
	}
	e.mu.Unlock()
	return s, err
}

// expect receives with no request, in the commonest case: no earlier message or
// receive is in the way, and the very next frame is the message. p may be nil.
func (e *Engine) expect(p *peer, v Envelope, buf []byte) (size int, ok bool) {
	if p == nil || p.expecter == nil || !e.mayHover() || e.wildcards > 0 || v.Tag == Any ||
		e.posted.len+e.unexpected.len > 0 && (e.posted.first(v) != nil || e.unexpected.first(v) != nil) {
		return 0, false
	}
	e.visit()
	e.polls++
	if size, ok = p.expecter.Expect(p.rank, v.header(kindEager, 0), buf, cheapStride); ok {
		p.count(size)
		e.repay(p, size)
	}
	return size, ok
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

func (e *Engine) receive(ctx context.Context, as role, source int, v Envelope, buf []byte, grow func(int) []byte) (Status, error) {
	p, err := e.admit(ctx, source)
	if err != nil {
		return Status{}, err
	}
	r := e.newRequest(ctx, as, p, v, buf)
	r.grow = grow
	e.seek(r)
	return e.finish(r)
}

// Irecv starts a Recv.
func (e *Engine) Irecv(ctx context.Context, source int, v Envelope, buf []byte) (h Handle, err error) {
	e.mu.Lock()
	p := e.known(ctx.Err(), source)
	if p == nil {
		p, err = e.admit(ctx, source)
	}
	if err == nil {
		r := e.newRequest(ctx, receiving, p, v, buf)
		e.seek(r)
		h = e.claim(r)
	}
	e.mu.Unlock()
	return h, err
}

// Iprobe is Probe without the wait.
func (e *Engine) Iprobe(ctx context.Context, source int, v Envelope) (Status, bool, error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if _, err := e.admit(ctx, source); err != nil {
		return Status{}, false, err
	}
	m := e.unexpected.first(v)
	if m == nil {
		e.glance()
		if m = e.unexpected.first(v); m == nil {
			return Status{}, false, nil
		}
	}
	return m.status(), true, nil
}

// Exchange sends one message and receives another at the same time. If either
// fails, the other is taken back unless it has been matched.
func (e *Engine) Exchange(ctx context.Context, dest int, out Envelope, send []byte, source int, in Envelope, recv []byte) (status Status, sendErr, recvErr error) {
	e.mu.Lock()
	ctxErr := ctx.Err()
	to, from := e.known(ctxErr, dest), e.known(ctxErr, source)
	if to == nil || from == nil {
		if to, sendErr = e.admit(ctx, dest); sendErr == nil {
			from, sendErr = e.admit(ctx, source)
		}
		if sendErr != nil {
			e.mu.Unlock()
			return Status{}, sendErr, sendErr
		}
	}
	var s *request
	eager := to.spend(len(send), Standard)
	if !eager || to.queue.len > 0 || !to.module.Send(dest, out.header(kindEager, 0), send) {
		s = e.startSend(ctx, to, out, send, eager, Standard)
	} else if size, ok := e.expect(from, in, recv); ok {
		e.mu.Unlock()
		return Status{in.Source, in.Tag, size, 0}, nil, nil
	}
	r := e.newRequest(ctx, receiving, from, in, recv)
	e.seek(r)
	if s != nil {
		if _, sendErr = e.finish(s); sendErr != nil {
			e.withdraw(r, sendErr)
		}
	}
	status, recvErr = e.finish(r)
	e.mu.Unlock()
	return status, sendErr, recvErr
}
