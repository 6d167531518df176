package libmpi

import "github.com/mca/mca/framework/internal/comm"

// The coll modules take data that lies back to back. This file brings a collective's buffers into that form.

// A packed is some buffers as one run of bytes. That is the program's own memory if it can be, and otherwise a copy.
type packed struct {
	bytes  []byte
	copyOf []Buffer
	sizes  []int // It has each block's length in the collective's elements, if they may differ.
}

// into makes room for a buffer's data.
func (p *packed) into(b Buffer) {
	var ok bool
	if p.bytes, ok = b.contiguous(); !ok {
		p.bytes, p.copyOf = make([]byte, b.size()), []Buffer{b}
	}
}

// from is into, with the buffer's present data.
func (p *packed) from(b Buffer) {
	p.into(b)
	p.pack()
}

// intoBlocks makes room for a block from each rank.
func (p *packed) intoBlocks(blocks []Buffer) {
	p.sizes = make([]int, len(blocks))
	start, total, adjoining := Pointer(0), 0, true
	for i, b := range blocks {
		if total == 0 {
			start = b.address
		}
		p.sizes[i] = b.size()
		adjoining = adjoining && (b.size() == 0 || b.datatype.contiguous && b.address == start.add(total))
		total += b.size()
	}
	if adjoining {
		p.bytes = start.bytes(total)
	} else {
		p.bytes, p.copyOf = make([]byte, total), blocks
	}
}

// block returns a rank's block, of one for each of n ranks.
func (p *packed) block(rank, n int) []byte {
	if p.sizes == nil {
		size := len(p.bytes) / n
		return p.bytes[rank*size:][:size]
	}
	return p.bytes[sum(p.sizes[:rank]):][:p.sizes[rank]]
}

func sum(values []int) (total int) {
	for _, v := range values {
		total += v
	}
	return total
}

func (p *packed) parts() comm.Parts { return comm.Parts{Buf: p.bytes, Counts: p.sizes} }

// pack fills a copy from the program's memory.
func (p *packed) pack() {
	rest := p.bytes
	for _, b := range p.copyOf {
		data := b.layout()
		data.Pack(rest[:b.size()], 0)
		rest = rest[b.size():]
	}
}

// unpack stores a copy in the program's memory.
func (p *packed) unpack() {
	rest := p.bytes
	for _, b := range p.copyOf {
		data := b.layout()
		data.Unpack(rest[:b.size()], 0)
		rest = rest[b.size():]
	}
}

// A blockArgs is the arguments that describe a buffer of blocks. They are unchecked, since on some ranks they mean
// nothing.
type blockArgs struct {
	form     blockForm
	address  Pointer
	count    int
	datatype Handle

	counts, displacements Ints
	datatypes             Array[Handle]
}

type blockForm uint8

const (
	regular  blockForm = iota // The blocks are alike, and follow one another.
	repeated                  // There is one block, which stands for all.
	varying                   // Each has a count, and a displacement in elements.
	mixed                     // Each has a count, a displacement in bytes, and a datatype.
)

func regularBlocks(address Pointer, count int, datatype Handle) *blockArgs {
	return &blockArgs{form: regular, address: address, count: count, datatype: datatype}
}

func oneBlock(address Pointer, count int, datatype Handle) *blockArgs {
	return &blockArgs{form: repeated, address: address, count: count, datatype: datatype}
}

func varyingBlocks(address Pointer, counts, displacements Ints, datatype Handle) *blockArgs {
	return &blockArgs{form: varying, address: address, counts: counts, displacements: displacements, datatype: datatype}
}

func mixedBlocks(address Pointer, counts, displacements Ints, datatypes Array[Handle]) *blockArgs {
	return &blockArgs{form: mixed, address: address, counts: counts, displacements: displacements, datatypes: datatypes}
}

func (a *blockArgs) varies() bool { return a.form == varying || a.form == mixed }

// list checks the arguments, and returns n blocks.
func (a *blockArgs) list(n int) ([]Buffer, error) {
	if err := a.checkArrays(n); err != nil {
		return nil, err
	}
	blocks := make([]Buffer, n)
	for i := range blocks {
		var err error
		if blocks[i], err = a.block(i); err != nil {
			return nil, err
		}
	}
	return blocks, nil
}

func (a *blockArgs) checkArrays(n int) error {
	switch {
	case n == 0 || !a.varies():
	case a.counts.at < firstAddress:
		return NullArgument("the array of counts")
	case a.displacements.at < firstAddress:
		return NullArgument("the array of displacements")
	case a.form == mixed && Pointer(a.datatypes) < firstAddress:
		return NullArgument("the array of datatypes")
	}
	return nil
}

func (a *blockArgs) block(i int) (Buffer, error) {
	count, displacement, datatype := a.count, 0, a.datatype
	switch a.form {
	case regular:
		displacement = i * count
	case varying:
		count, displacement = a.counts.index(i).get(), a.displacements.index(i).get()
	case mixed:
		datatype = *At[Handle](Pointer(a.datatypes).add(4 * i))
		return NewBuffer(a.address.add(a.displacements.index(i).get()), a.counts.index(i).get(), datatype)
	case repeated:
	}
	b, err := NewBuffer(a.address, count, datatype)
	if err == nil {
		b.address = b.address.add(displacement * b.datatype.extent)
	}
	return b, err
}

// into checks the arguments, and makes room in p for n blocks.
func (a *blockArgs) into(p *packed, n int) error {
	if a.varies() {
		blocks, err := a.list(n)
		p.intoBlocks(blocks)
		return err
	}
	b, err := NewBuffer(a.address, a.count, a.datatype)
	if err != nil {
		return err
	}
	if a.form == regular {
		b.count *= n
	}
	p.into(b)
	return nil
}

// from is into, with the blocks' present data.
func (a *blockArgs) from(p *packed, n int) error {
	err := a.into(p, n)
	p.pack()
	return err
}
