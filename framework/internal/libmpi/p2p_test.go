package libmpi

import (
	"bytes"
	"errors"
	"testing"
	"unsafe"

	_ "github.com/mca/mca/components"
)

// These stand for the program's memory, which must not move.
var (
	sent, received [1 << 20]byte
	environ        Pointer
)

func bufferOf(t *testing.T, memory []byte) Buffer {
	t.Helper()
	buf, err := NewBuffer(Pointer(unsafe.Pointer(&memory[0])), len(memory), typeByte)
	must(t, err)
	return buf
}

func must(t *testing.T, errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
}

// TestOneRank runs a job with no shell. A process can have only one, so its cases share it.
func TestOneRank(t *testing.T) {
	if shell.phase.Load() != unstarted {
		t.Skip("MPI can be initialized only once")
	}
	Attach(&Shell{environ: Pointer(unsafe.Pointer(&environ))}, func(Pointer, [8]uintptr) uintptr { return 0 })
	must(t, Init(0, 0))
	t.Run("short messages allocate nothing", testNoAllocation)
	t.Run("a matched probe keeps its message", testMatchedProbe)
	must(t, Finalize())
}

func testNoAllocation(t *testing.T) {
	out, in := bufferOf(t, sent[:8]), bufferOf(t, received[:8])
	requests := make(requestList, 2)
	var status Status
	var errs [5]error
	exchange := func() {
		requests[0], errs[0] = Irecv(in, 0, 1, world)
		requests[1], errs[1] = Isend(out, 0, 1, world)
		errs[2] = requests.retireAll(nil)
		errs[3] = Send(out, 0, 2, world)
		errs[4] = Recv(in, anySource, anyTag, world, &status)
	}
	for range 300 { // The engine reuses a request only after a while.
		exchange()
	}
	if n := testing.AllocsPerRun(100, exchange); n != 0 || status.tag != 2 {
		t.Errorf("%v allocations, and tag %d", n, status.tag)
	}
	must(t, errs[:]...)
}

func testMatchedProbe(t *testing.T) {
	copy(sent[len(sent)-5:], "first")
	first, err := Issend(bufferOf(t, sent[:]), 0, 7, world)
	var claimed Handle
	var status Status
	must(t, err, Mprobe(anySource, 7, world, &claimed, &status))

	// Neither a cancel nor another receive can take the message now.
	must(t, Cancel(&first), Send(bufferOf(t, sent[:3]), 0, 7, world))
	must(t, Recv(bufferOf(t, received[:]), 0, 7, world, &status))
	if status.size() != 3 {
		t.Errorf("an ordinary receive got %d bytes", status.size())
	}
	must(t, Mrecv(bufferOf(t, received[:]), &claimed, nil), Wait(&first, &status))
	if cancelled, _ := TestCancelled(&status); cancelled || !bytes.Equal(sent[:], received[:]) {
		t.Errorf("cancelled is %v, and the message ends in %q", cancelled, received[len(received)-5:])
	}
}
