package p2p

import "context"

// In these calls source is the world rank that v.Source stands for, or Any.

// Recv waits for a message and puts it in buf.
func (e *Engine) Recv(ctx context.Context, source int, v Envelope, buf []byte) (Status, error) {
	return e.receive(ctx, receiving, source, v, buf, nil)
}

// RecvGrow waits for a message and puts it in the buffer that grow returns for
// its size. grow runs under the engine's lock.
func (e *Engine) RecvGrow(ctx context.Context, source int, v Envelope, grow func(size int) []byte) (Status, error) {
	return e.receive(ctx, receiving, source, v, nil, grow)
}

// Probe waits for a message and leaves it to be received.
func (e *Engine) Probe(ctx context.Context, source int, v Envelope) (Status, error) {
	return e.receive(ctx, probing, source, v, nil, nil)
}

func (e *Engine) receive(ctx context.Context, as role, source int, v Envelope, buf []byte, grow func(int) []byte) (Status, error) {
	e.mu.Lock()
	defer e.mu.Unlock()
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
func (e *Engine) Irecv(ctx context.Context, source int, v Envelope, buf []byte) (Handle, error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	p, err := e.admit(ctx, source)
	if err != nil {
		return Handle{}, err
	}
	r := e.newRequest(ctx, receiving, p, v, buf)
	e.seek(r)
	return e.claim(r), nil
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
	defer e.mu.Unlock()
	to, err := e.admit(ctx, dest)
	var from *peer
	if err == nil {
		from, err = e.admit(ctx, source)
	}
	if err != nil {
		return Status{}, err, err
	}
	var s *request
	eager := to.spend(len(send), Standard)
	if !eager || to.queue.len > 0 || !to.module.Send(dest, out.header(kindEager, 0), send) {
		s = e.startSend(ctx, to, out, send, eager, Standard)
	}
	r := e.newRequest(ctx, receiving, from, in, recv)
	e.seek(r)
	if s != nil {
		if _, sendErr = e.finish(s); sendErr != nil {
			e.withdraw(r, sendErr)
		}
	}
	status, recvErr = e.finish(r)
	return status, sendErr, recvErr
}
