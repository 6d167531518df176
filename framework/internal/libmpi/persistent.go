package libmpi

import "github.com/mca/mca/framework/internal/p2p"

// A persistence is what lets a request be started again and again.
type persistence struct {
	comm  *Comm // It stays open for as long as the request lives.
	start func() (operation, error)
}

// persist gives the program an inactive request, unless err says that the arguments are bad.
func (c *Comm) persist(err error, start func() (operation, error)) (Handle, error) {
	if err != nil {
		return 0, err
	}
	c.holds.Add(1)
	r := takeRequest(&c.object)
	r.persistent = &persistence{c, start}
	return r.handle, nil
}

// SendInit is MPI_Send_init, and also MPI_Rsend_init.
func SendInit(buf Buffer, dest, tag int, c *Comm) (request Handle, err error) {
	to, err := c.to(dest, tag)
	return c.persist(err, func() (operation, error) { return to.startSend(buf, p2p.Standard) })
}

// SsendInit is MPI_Ssend_init.
func SsendInit(buf Buffer, dest, tag int, c *Comm) (request Handle, err error) {
	to, err := c.to(dest, tag)
	return c.persist(err, func() (operation, error) { return to.startSend(buf, p2p.Synchronous) })
}

// BsendInit is MPI_Bsend_init.
func BsendInit(buf Buffer, dest, tag int, c *Comm) (request Handle, err error) {
	to, err := c.to(dest, tag)
	return c.persist(err, func() (operation, error) { return operation{role: sending}, bsends.send(to, buf) })
}

// RecvInit is MPI_Recv_init.
func RecvInit(buf Buffer, source, tag int, c *Comm) (request Handle, err error) {
	from, err := c.from(source, tag)
	return c.persist(err, func() (operation, error) { return from.startRecv(buf) })
}

// Start is MPI_Start.
func Start(request *Handle) error {
	r, err := LookupRequest(*request)
	switch {
	case err != nil:
		return err
	case r.persistent == nil:
		return errorOn(r.subject, errorf(errRequest, "the request is not persistent"))
	case r.state != inactive:
		return errorOn(r.subject, errorf(errRequest, "the request is active already"))
	}
	op, err := r.persistent.start()
	if err != nil {
		return errorOn(r.subject, err)
	}
	r.begin(op)
	return nil
}

// Startall is MPI_Startall.
func Startall(count int, array Array[Handle]) error {
	handles, err := array.slice("the array of requests", count)
	for i := 0; err == nil && i < len(handles); i++ {
		err = Start(&handles[i])
	}
	return err
}
