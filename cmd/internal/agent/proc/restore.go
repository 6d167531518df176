package proc

import (
	"errors"
	"os"
	"os/exec"
	"syscall"
)

// NewRestored returns a rank that Tree.Restore is to bring back. If that fails, the caller must Discard it.
func NewRestored(spec Spec, streams Streams) *Process {
	return &Process{streams: streams, warn: spec.Warn, cmd: &exec.Cmd{Args: spec.Argv}, cpus: spec.CPUs}
}

// Discard closes the streams of a rank that has not been restored.
func (p *Process) Discard() {
	if p.lifeline != nil {
		p.lifeline.Close()
		p.spare.Close()
	}
	p.streams.Close()
}

// A Restorer restores a tree with the given streams, and calls ready with the pid of its root before any of it runs.
type Restorer func(streams map[string]*os.File, ready func(pid int) error) error

// Restore makes the Tree the one that was saved, and joins its streams to those of the ranks.
func (t *Tree) Restore(saved Saved, ranks []*Process, restore Restorer) error {
	if len(saved.Pids) != len(ranks) || len(saved.Streams) != 1+streamsPerRank*len(ranks) {
		return errors.New("the image does not list its ranks' streams")
	}
	theirs, err := t.connect()
	if err != nil {
		return err
	}
	opened, streams := []*os.File{theirs}, map[string]*os.File{saved.Streams[0]: theirs}
	defer func() { closeAll(opened) }()
	sockets := []*os.File{theirs}
	for i, p := range ranks {
		names := saved.Streams[1+streamsPerRank*i:]
		if names[inputStream] == "" {
			p.streams.Stdin = nil // The rank has all the input that it will get.
		}
		childEnds, err := p.connect(Terminals{})
		opened, sockets = append(opened, childEnds...), append(sockets, p.spare)
		if err != nil {
			return err
		}
		for j, f := range p.childFiles() {
			if f != nil {
				streams[names[j]] = f
			}
		}
	}
	for _, f := range sockets { // Go's poller had made the old ones so.
		if err := syscall.SetNonblock(int(f.Fd()), true); err != nil {
			return err
		}
	}
	return restore(streams, func(pid int) (err error) {
		if t.root, err = os.FindProcess(pid); err != nil {
			return err
		}
		outer := childrenByInnerPid(pid)
		for i, p := range ranks {
			if outer[saved.Pids[i]] == 0 {
				return errors.New("a rank's process is not in the image")
			}
			t.add(p, saved.Pids[i], outer[saved.Pids[i]], t.expect(saved.Pids[i]))
			bindTree(p.pid, p.cpus.bound)
		}
		go t.listen()
		return nil
	})
}
