package file

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/mca/mca/framework/bootstrap"
)

// Joining must distinguish live ranks from the files that dead ones left. Each rank writes a hello
// with a fresh token. Rank 0 writes a roster of the hellos that it sees, and a new roster whenever
// they change. A rank signs a roster only if it has that rank's own token. The job starts when all
// ranks have signed the same roster.

type hello struct {
	Token, Host string
	Size        int
}

type roster struct {
	Job    string
	Secret []byte
	Hellos []hello
}

func (m *module) helloPath(rank int) string { return filepath.Join(m.dir, fmt.Sprint("hello.", rank)) }
func (m *module) rosterPath() string        { return filepath.Join(m.dir, "roster") }

func writeJSON[T any](path string, v T) error {
	data, err := json.Marshal(v)
	if err != nil {
		return err
	}
	return write(path, data)
}

func readJSON[T any](path string) (v T, ok bool) {
	data, err := os.ReadFile(path)
	return v, err == nil && json.Unmarshal(data, &v) == nil
}

func (m *module) Join(ctx context.Context) (id bootstrap.Identity, err error) {
	if err := os.MkdirAll(m.dir, 0o700); err != nil {
		return id, err
	}
	if info, err := os.Stat(m.dir); err != nil || info.Mode()&0o022 != 0 {
		refusal := fmt.Errorf("others can write to %s, and so could join the job; run chmod go-w on it", m.dir)
		return id, errors.Join(refusal, err)
	}
	name, err := os.Hostname()
	if err != nil {
		return id, err
	}
	boot, _ := os.ReadFile("/proc/sys/kernel/random/boot_id") // Without a boot ID, the name alone identifies the host.
	mine := hello{rand.Text(), name + string(boot), m.size}
	if err := writeJSON(m.helloPath(m.rank), mine); err != nil {
		return id, err
	}
	var r roster
	err = m.await(ctx, func() (int, error) {
		if m.rank > 0 {
			r, _ = readJSON[roster](m.rosterPath())
		} else if absent, err := m.update(&r); absent >= 0 || err != nil {
			return absent, err
		}
		if len(r.Hellos) != m.size || r.Hellos[m.rank] != mine {
			return 0, nil
		}
		m.job = filepath.Join(m.dir, "job-"+r.Job)
		if err := os.MkdirAll(m.job, 0o700); err != nil {
			return 0, err
		}
		if err := os.WriteFile(m.path("signed", m.rank), nil, 0o600); err != nil {
			return 0, err
		}
		return m.missing("signed"), nil
	})
	id = bootstrap.Identity{Job: r.Job, Rank: m.rank, Size: m.size, Secret: r.Secret}
	for rank, h := range r.Hellos {
		if h.Host == mine.Host {
			id.Local = append(id.Local, rank)
		}
	}
	return id, err
}

// update writes a new roster if the hellos have changed. It returns a rank that has no hello yet, or -1.
func (m *module) update(r *roster) (absent int, err error) {
	hellos := make([]hello, m.size)
	for rank := range hellos {
		hellos[rank], _ = readJSON[hello](m.helloPath(rank))
		if hellos[rank].Size != m.size {
			return rank, nil
		}
	}
	if !slices.Equal(hellos, r.Hellos) {
		*r = roster{bootstrap.NewJobID(), bootstrap.NewSecret(), hellos}
		err = writeJSON(m.rosterPath(), r)
	}
	return -1, err
}
