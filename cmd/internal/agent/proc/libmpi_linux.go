//go:build !portable

package proc

// This file watches for a rank that loads another MPI library after it has started. That library would find no
// launcher of its own, so each rank would run as a whole job, and might well succeed.

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/mca/mca/cmd/internal/agent/preload"
	"github.com/mca/mca/framework/launch"
)

// watchLibraries looks at the ranks until they have joined the job, and then rests, since each look takes a core
// from a rank. It looks less often as time passes, and when looking takes long.
func (f *Family) watchLibraries() {
	for range f.started {
		for began, took := time.Now(), time.Duration(0); len(f.notJoined()) > 0; {
			time.Sleep(max(10*time.Millisecond, min(time.Since(began)/200, time.Second), 20*took))
			start := time.Now()
			for _, p := range f.notJoined() {
				if library := foreignLibrary(p.Pid()); library != "" {
					p.refuse(library)
				}
			}
			took = min(time.Since(start), 50*time.Millisecond) // The agent may have been suspended.
		}
	}
}

// notJoined returns the living ranks that have yet to use their lifelines.
func (f *Family) notJoined() (ranks []*Process) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, p := range f.ranks {
		if p.holder.Load() == 0 && !p.exited.Load() {
			ranks = append(ranks, p)
		}
	}
	return ranks
}

// refuse ends a rank that has loaded another MPI library.
func (p *Process) refuse(library string) {
	remedy := "give mca run the flag --libmpi"
	if strings.Contains(launch.Getenv(p.cmd.Env, "LD_PRELOAD"), "/libmpi.so") {
		remedy = "a wrapper must keep LD_PRELOAD, which names mca's libmpi"
	}
	reason := fmt.Sprintf("%s has loaded %s, so each rank would run as a job of its own; %s",
		p.cmd.Args[0], library, remedy)
	if err := preload.Check(preload.Library.FindString(filepath.Base(library))); err != nil {
		reason = fmt.Sprintf("%s has loaded %v; then give mca run the flag --libmpi", p.cmd.Args[0], err)
	}
	p.refused.Store(&reason)
	p.Kill()
}

// foreignLibrary returns the path of an MPI library, other than libmpi, that a process or a descendant has mapped.
func foreignLibrary(pid int) string {
	dir := fmt.Sprint("/proc/", pid)
	mappings, _ := os.ReadFile(dir + "/maps") // The process may have ended.
	for line := range bytes.Lines(mappings) {
		if !bytes.Contains(line, []byte("/libmpi")) {
			continue
		}
		path := string(bytes.TrimSpace(line[bytes.IndexByte(line, '/'):]))
		if preload.Library.MatchString(filepath.Base(path)) && !preload.IsOwn(path) && !hasOwnLauncher(dir) {
			return path
		}
	}
	for _, child := range children(pid) {
		if library := foreignLibrary(child); library != "" {
			return library
		}
	}
	return ""
}

// hasOwnLauncher reports whether a process belongs to a job that a rank has started with another MPI's mpiexec.
func hasOwnLauncher(dir string) bool {
	env, _ := os.ReadFile(dir + "/environ")
	return slices.ContainsFunc([]string{"MPI_LOCALRANKID", "OMPI_COMM_WORLD_RANK"}, func(name string) bool {
		return launch.Getenv(strings.Split(string(env), "\x00"), name) != os.Getenv(name)
	})
}
