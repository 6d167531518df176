package libmpi

import "github.com/mca/mca/framework/internal/p2p"

// These calls complete any, all or some of an array of requests.

// A requestList is such an array, whose handles are valid or null.
type requestList []Handle

func listRequests(count int, array Array[Handle]) (requestList, error) {
	handles, err := array.slice("the array of requests", count)
	for _, h := range handles {
		if _, err := activeRequest(h); err != nil {
			return nil, err
		}
	}
	return handles, err
}

// listWithStatuses also returns the array of statuses, which is nil if they are ignored.
func listWithStatuses(count int, array Array[Handle], statuses Array[Status]) (requestList, []Status, error) {
	list, err := listRequests(count, array)
	if err != nil || Pointer(statuses) == statusIgnore {
		return list, nil, err
	}
	all, err := statuses.slice("the array of statuses", count)
	return list, all, err
}

// at returns a request if it is active, and otherwise nil.
func (l requestList) at(i int) *Request {
	if r := requests.find(l[i]); r != nil && r.state > inactive {
		return r
	}
	return nil
}

// find makes some progress, and returns the index of a request that is done, or undefined. It also reports
// whether any is active.
func (l requestList) find() (index int, active bool) {
	for i := range l {
		r := l.at(i)
		if r == nil {
			continue
		}
		if !active && r.test() || r.done() {
			return i, true
		}
		active = true
	}
	return undefined, active
}

// waitAny returns the index of a request that is done, or undefined if none is active.
func (l requestList) waitAny() (int, error) {
	transfers := make([]p2p.Handle, 0, 64)
	for i := range l {
		var transfer p2p.Handle
		if r := l.at(i); r != nil {
			if transfer = r.transfer; r.state != pending || !transfer.Valid() {
				return i, nil
			}
		}
		transfers = append(transfers, transfer)
	}
	index, err := p2p.WaitAny(transfers)
	if index < 0 {
		index = undefined
	}
	return index, err
}

// retireOne completes the request at an index, which may be undefined.
func (l requestList) retireOne(index int, status *Status) error {
	if index == undefined {
		status.clear()
		return nil
	}
	return Wait(&l[index], status)
}

// retireInto completes a request as one of many, with the given place among the statuses.
// It returns soFar, the error of the earlier ones, or else this request's.
func (l requestList) retireInto(index int, statuses []Status, place int, soFar error) error {
	var status *Status
	if statuses != nil {
		status = &statuses[place]
	}
	err := l.retireOne(index, status)
	if status != nil {
		status.code = codeOf(err)
	}
	if soFar != nil || err == nil {
		return soFar
	}
	return errorf(errInStatus, "request %d: %w", index, err)
}

func (l requestList) retireAll(statuses []Status) (err error) {
	var batch p2p.Batch
	for i := range l {
		if r := l.at(i); r != nil && r.state == pending {
			r.await(&batch)
		}
	}
	batch.End()
	for i := range l {
		err = l.retireInto(i, statuses, i, err)
	}
	return err
}

// retireSome completes the requests that are done.
func (l requestList) retireSome(count Out, indices Ints, statuses []Status) (err error) {
	if err := checkArray("the array of indices", indices.at, len(l)); err != nil {
		return err
	}
	n := 0
	for i := range l {
		if r := l.at(i); r != nil && r.done() {
			indices.index(n).Set(i)
			err = l.retireInto(i, statuses, n, err)
			n++
		}
	}
	count.Set(n)
	return err
}

// Waitany is MPI_Waitany.
func Waitany(count int, array Array[Handle], index Out, status *Status) error {
	list, err := listRequests(count, array)
	if err != nil {
		return err
	}
	i, err := list.waitAny()
	if err != nil {
		return err
	}
	index.Set(i)
	return list.retireOne(i, status)
}

// Testany is MPI_Testany.
func Testany(count int, array Array[Handle], index, flag Out, status *Status) error {
	list, err := listRequests(count, array)
	if err != nil {
		return err
	}
	i, active := list.find()
	index.Set(i)
	flag.SetBool(i != undefined || !active)
	if i == undefined && active {
		return nil
	}
	return list.retireOne(i, status)
}

// Waitall is MPI_Waitall.
func Waitall(count int, array Array[Handle], statuses Array[Status]) error {
	list, all, err := listWithStatuses(count, array, statuses)
	if err != nil {
		return err
	}
	return list.retireAll(all)
}

// Testall is MPI_Testall.
func Testall(count int, array Array[Handle], flag Out, statuses Array[Status]) error {
	list, all, err := listWithStatuses(count, array, statuses)
	if err != nil {
		return err
	}
	for i := range list {
		if r := list.at(i); r != nil && !r.test() {
			flag.SetBool(false)
			return nil
		}
	}
	flag.SetBool(true)
	return list.retireAll(all)
}

// Waitsome is MPI_Waitsome.
func Waitsome(count int, array Array[Handle], outcount Out, indices Ints, statuses Array[Status]) error {
	list, all, err := listWithStatuses(count, array, statuses)
	if err != nil {
		return err
	}
	if i, err := list.waitAny(); err != nil || i == undefined {
		outcount.Set(undefined)
		return err
	}
	return list.retireSome(outcount, indices, all)
}

// Testsome is MPI_Testsome.
func Testsome(count int, array Array[Handle], outcount Out, indices Ints, statuses Array[Status]) error {
	list, all, err := listWithStatuses(count, array, statuses)
	if err != nil {
		return err
	}
	if _, active := list.find(); !active {
		outcount.Set(undefined)
		return nil
	}
	return list.retireSome(outcount, indices, all)
}
