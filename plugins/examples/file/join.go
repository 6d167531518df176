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

// Joining must tell live ranks from the files of dead ones. Each rank writes a
// hello with a fresh token. Rank 0 writes a roster of the hellos that it sees, and
// a new one whenever they change. A rank signs the roster that has its own token,
// and the job is the roster that all have signed.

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
	return errors.Join(err, write(path, data))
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
		return id, errors.Join(fmt.Errorf("others can write to %s, and so could join the job; run chmod go-w on it", m.dir), err)
	}
	name, err := os.Hostname()
	boot, _ := os.ReadFile("/proc/sys/kernel/random/boot_id") // without it the name must do
	mine := hello{rand.Text(), name + string(boot), m.size}
	if err := errors.Join(err, writeJSON(m.helloPath(m.rank), mine)); err != nil {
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
		if err := errors.Join(os.MkdirAll(m.job, 0o700), os.WriteFile(m.path("signed", m.rank), nil, 0o600)); err != nil {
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

// update keeps the roster in step with the hellos, and returns a rank that has none, or -1.
func (m *module) update(r *roster) (absent int, err error) {
	hellos := make([]hello, m.size)
	for rank := range hellos {
		if hellos[rank], _ = readJSON[hello](m.helloPath(rank)); hellos[rank].Size != m.size {
			return rank, nil
		}
	}
	if !slices.Equal(hellos, r.Hellos) {
		*r = roster{bootstrap.NewJobID(), bootstrap.NewSecret(), hellos}
		err = writeJSON(m.rosterPath(), r)
	}
	return -1, err
}
