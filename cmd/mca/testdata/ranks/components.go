package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"syscall"

	"github.com/mca/mca/checkpoint"
	"github.com/mca/mca/checkpoint/snapshot"
	btltcp "github.com/mca/mca/components/btl/tcp"
	"github.com/mca/mca/components/oob/unix"
	"github.com/mca/mca/components/store/dir"
	"github.com/mca/mca/framework"
	"github.com/mca/mca/framework/btl"
	"github.com/mca/mca/framework/oob"
	"github.com/mca/mca/framework/store"
)

// These components open only when $PROBE or $FAULT is set.

func init() {
	btl.Framework.Register(btl.Component{Name: "probe",
		Open: func(ctx context.Context, s framework.Settings) (btl.Module, error) {
			if os.Getenv("PROBE") == "" {
				return nil, framework.Decline("no PROBE")
			}
			m, err := btltcp.Component.Open(ctx, s)
			return &btlProbe{Module: m}, err
		}})
	oob.Framework.Register(oob.Component{Name: "probe",
		Open: func(ctx context.Context, s framework.Settings) (oob.Module, error) {
			if os.Getenv("PROBE") == "" {
				return nil, framework.Decline("no PROBE")
			}
			m, err := unix.Component.Open(ctx, s)
			return oobProbe{m}, errors.Join(err, syscall.Dup3(2, contested, 0))
		}})
	store.Framework.Register(store.Component{Name: "faulty", Priority: 99,
		Open: func(ctx context.Context, s framework.Settings) (store.Module, error) {
			f := &faulty{}
			if _, err := fmt.Sscan(os.Getenv("FAULT"), &f.how, &f.left); err != nil {
				return nil, framework.Decline("no FAULT")
			}
			var err error
			f.Module, err = dir.Component.Open(ctx, s)
			return f, err
		}})
}

// contested is a descriptor number that the btl believes it owns, and that each new oob takes.
const contested = 900

var heard []string

type btlProbe struct {
	btl.Module
	quiet bool
}

func (p *btlProbe) Enter(_ context.Context, state checkpoint.State) error {
	heard, p.quiet = append(heard, "btl "+string(state)), p.quiet || state == checkpoint.Checkpoint
	return nil
}

func (p *btlProbe) Close() error {
	if p.quiet {
		syscall.Close(contested)
	}
	return p.Module.Close()
}

type oobProbe struct{ oob.Module }

func (oobProbe) Enter(_ context.Context, state checkpoint.State) error {
	heard = append(heard, "oob "+string(state))
	return nil
}

func checkProbe() error {
	if os.Getenv("PROBE") == "" {
		return nil
	}
	fmt.Println(strings.Join(heard, ", "))
	return syscall.Fstat(contested, new(syscall.Stat_t))
}

// faulty kills its process, or fills its disk, at one step of writing.
type faulty struct {
	store.Module
	snapshot.Store
	how  string
	left int
}

func (f *faulty) At(ctx context.Context, dir string) (_ snapshot.Store, err error) {
	if f.how == "apart" {
		dir += os.Getenv("MCA_RANK")
	}
	f.Store, err = f.Module.At(ctx, dir)
	return f, err
}

func (f *faulty) step() error {
	f.left--
	if f.left > 0 || f.how == "apart" {
		return nil
	} else if f.how == "kill" {
		die()
	}
	return syscall.ENOSPC
}

type stepper func() error

func (s stepper) Read([]byte) (int, error) {
	if err := s(); err != nil {
		return 0, err
	}
	return 0, io.EOF
}

func (f *faulty) Put(ctx context.Context, name string, r io.Reader) error {
	return f.Store.Put(ctx, name, io.MultiReader(stepper(f.step), io.LimitReader(r, 100), stepper(f.step), r,
		stepper(f.step)))
}

func (f *faulty) Publish(ctx context.Context, name string, data []byte) error {
	if err := f.step(); err != nil {
		return err
	}
	return f.Store.Publish(ctx, name, data)
}

func (f *faulty) Remove(ctx context.Context, name string) error {
	if f.how == "kill" {
		f.step()
	}
	return f.Store.Remove(ctx, name)
}
