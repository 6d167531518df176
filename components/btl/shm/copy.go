package shm

import (
	"errors"
	"fmt"
	"os"

	"github.com/mca/mca/framework/btl"
)

// A reader reads one neighbour's memory. It is probed on first use.
type reader struct {
	probed bool
	way    string   // modeCMA or modeProcMem, or empty if neither works
	pid    int      // for modeCMA
	mem    *os.File // for modeProcMem
}

func (m *module) Expose(buf []byte) (btl.Remote, bool) {
	return btl.Remote{addressOf(buf)}, m.mode != modeRing
}

func (m *module) Advise(peer int, _ btl.Remote) btl.Advice {
	n := m.neighbour(peer)
	if !n.reader.probed {
		if err := n.reader.probe(n.card, m.mode); err != nil {
			m.cannotRead(peer, err)
		} else {
			m.settings.Log.Debug("can read the peer's memory", "peer", peer, "way", n.reader.way)
		}
	}
	switch {
	case n.reader.way == "":
		return btl.UseFrames
	case m.mode == modeAuto:
		return btl.PreferFrames // two copies side by side beat one by the kernel
	}
	return btl.UseRead
}

func (m *module) Read(peer int, from btl.Remote, offset int, dst []byte) error {
	err := m.neighbour(peer).reader.read(from[0]+uint64(offset), dst)
	if err != nil {
		m.cannotRead(peer, err)
	}
	return err
}

// cannotRead falls back on the ring quietly, unless the user asked for something else.
func (m *module) cannotRead(peer int, err error) {
	if m.mode == modeAuto {
		m.settings.Log.Debug("cannot read the peer's memory; using the ring", "peer", peer, "error", err)
		return
	}
	m.host.Sink.Lost(peer, fmt.Errorf("cannot read its memory with btl_shm_copy=%s (%w); use btl_shm_copy=auto", m.mode, err))
}

func (r *reader) probe(c *card, mode string) (err error) {
	r.probed, r.pid = true, int(c.pid)
	for _, way := range []string{modeCMA, modeProcMem} {
		if mode == modeAuto || mode == way {
			if err = r.try(way, c); err == nil {
				return nil
			}
			err = errors.Join(err, r.close())
		}
	}
	return err
}

func (r *reader) try(way string, c *card) (err error) {
	if r.way = way; way == modeProcMem {
		if r.mem, err = os.Open(fmt.Sprintf("/proc/%d/mem", r.pid)); err != nil {
			return err
		}
	}
	seen := make([]byte, len(c.secret))
	if err := r.read(c.tokenAt, seen); err != nil {
		return err
	}
	if [16]byte(seen) != c.secret {
		return errors.New("its pid belongs to another process in this namespace")
	}
	return nil
}

func (r *reader) read(address uint64, dst []byte) error {
	if r.way == modeProcMem {
		_, err := r.mem.ReadAt(dst, int64(address))
		return err
	}
	for len(dst) > 0 { // the kernel may stop short
		n, err := readProcess(r.pid, address, dst)
		if err != nil {
			return err
		}
		address, dst = address+uint64(n), dst[n:]
	}
	return nil
}

func (r *reader) close() error {
	mem := r.mem
	if r.way, r.mem = "", nil; mem == nil {
		return nil
	}
	return mem.Close()
}
