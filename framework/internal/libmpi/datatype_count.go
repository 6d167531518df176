package libmpi

// A status holds a number of bytes. These calls turn it into elements of a datatype, and back.

// GetCount is MPI_Get_count.
func GetCount(status *Status, t *Datatype) (count int, err error) {
	switch {
	case status == nil:
		return 0, status.require()
	case status.size() == 0:
		return 0, nil
	case t.size == 0 || status.size()%t.size != 0:
		return undefined, nil
	}
	return status.size() / t.size, nil
}

// GetElements is MPI_Get_elements.
func GetElements(status *Status, t *Datatype) (count int, err error) {
	if status == nil {
		return 0, status.require()
	}
	count, whole := t.convert(status.size(), inBytes, inElements)
	if !whole {
		return undefined, nil
	}
	return count, nil
}

// StatusSetElements is MPI_Status_set_elements.
func StatusSetElements(status *Status, t *Datatype, count int) error {
	if err := checkCount("count", count); err != nil {
		return err
	}
	size, _ := t.convert(count, inElements, inBytes)
	status.setSize(size)
	return status.require()
}

func inBytes(t *Datatype) int    { return t.size }
func inElements(t *Datatype) int { return t.elements }

// convert measures the first n units of t's repeated signature in another unit.
// It returns false if they end within a scalar.
func (t *Datatype) convert(n int, from, to func(*Datatype) int) (result int, whole bool) {
	if t.size == 0 {
		return 0, n == 0
	}
	result, n = n/from(t)*to(t), n%from(t)
	for _, p := range t.parts {
		if n < p.count*from(p.of) {
			rest, whole := p.of.convert(n, from, to)
			return result + rest, whole
		}
		result, n = result+p.count*to(p.of), n-p.count*from(p.of)
	}
	return result, n == 0
}
