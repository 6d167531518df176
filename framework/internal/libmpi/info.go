package libmpi

import (
	"cmp"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
)

const (
	infoEnv Handle = 0x5c000001 // MPI_INFO_ENV

	maxInfoKey   = 255  // MPI_MAX_INFO_KEY
	maxInfoValue = 1024 // MPI_MAX_INFO_VAL
)

// An Info is a list of hints, in the order in which their keys were first set. A nil one can be read, and is empty.
type Info struct {
	mu    sync.Mutex
	hints []hint
}

type hint struct{ key, value string }

var infos = table[Info]{noun: "info object", null: infoNull, class: errInfo}

func init() { infos.define(infoEnv, new(Info)) }

// describeLaunch fills in MPI_INFO_ENV.
func describeLaunch(threadLevel int) {
	levels := []string{"MPI_THREAD_SINGLE", "MPI_THREAD_FUNNELED", "MPI_THREAD_SERIALIZED", "MPI_THREAD_MULTIPLE"}
	host, _ := os.Hostname() // What is not known is left out.
	dir, _ := os.Getwd()
	n := min(1, len(os.Args))
	for _, h := range []hint{
		{"command", strings.Join(os.Args[:n], "")}, {"argv", strings.Join(os.Args[n:], " ")}, {"host", host}, {"wdir", dir},
		{"maxprocs", strconv.Itoa(process.ID.Size)}, {"thread_level", levels[threadLevel]},
	} {
		if h.value != "" {
			infos.find(infoEnv).set(h.key, truncate(h.value, maxInfoValue))
		}
	}
}

// LookupInfo returns a handle's hints, which are nil for MPI_INFO_NULL.
func LookupInfo(h Handle) (*Info, error) {
	if h == infoNull {
		return nil, nil
	}
	return infos.lookup(h)
}

func (i *Info) all() []hint {
	if i == nil {
		return nil
	}
	i.mu.Lock()
	defer i.mu.Unlock()
	return slices.Clone(i.hints)
}

func indexOfHint(hints []hint, key string) int {
	return slices.IndexFunc(hints, func(h hint) bool { return h.key == key })
}

func (i *Info) get(key string) (value string, ok bool) {
	if i == nil {
		return "", false
	}
	i.mu.Lock()
	defer i.mu.Unlock()
	if n := indexOfHint(i.hints, key); n >= 0 {
		return i.hints[n].value, true
	}
	return "", false
}

func (i *Info) set(key, value string) {
	i.mu.Lock()
	defer i.mu.Unlock()
	if n := indexOfHint(i.hints, key); n >= 0 {
		i.hints[n].value = value
	} else {
		i.hints = append(i.hints, hint{key, value})
	}
}

func (i *Info) clone() *Info { return &Info{hints: i.all()} }

func (i *Info) require() error {
	if i == nil {
		return infos.badHandle(infoNull)
	}
	return nil
}

// checkKey checks the first two arguments of a call on one hint.
func (i *Info) checkKey(key string) error {
	if i != nil && (key == "" || len(key) > maxInfoKey) {
		return errorf(errInfoKey, "the key has %d bytes, and must have 1 to %d", len(key), maxInfoKey)
	}
	return i.require()
}

// InfoCreate is MPI_Info_create.
func InfoCreate() (info Handle) { return infos.add(new(Info)) }

// InfoDup is MPI_Info_dup.
func InfoDup(i *Info) (info Handle, err error) {
	if err := i.require(); err != nil {
		return 0, err
	}
	return infos.add(i.clone()), nil
}

// InfoFree is MPI_Info_free.
func InfoFree(info *Handle) error {
	if _, err := infos.lookup(*info); err != nil {
		return err
	}
	if info.isPredefined() {
		return errorf(errInfo, "MPI_INFO_ENV cannot be freed")
	}
	infos.remove(*info)
	*info = infoNull
	return nil
}

// InfoSet is MPI_Info_set.
func InfoSet(i *Info, key, value string) error {
	if err := i.checkKey(key); err != nil {
		return err
	}
	if len(value) > maxInfoValue {
		return errorf(errInfoValue, "the value has %d bytes, and may have %d", len(value), maxInfoValue)
	}
	i.set(key, value)
	return nil
}

// InfoDelete is MPI_Info_delete.
func InfoDelete(i *Info, key string) error {
	if err := i.checkKey(key); err != nil {
		return err
	}
	i.mu.Lock()
	defer i.mu.Unlock()
	n := indexOfHint(i.hints, key)
	if n < 0 {
		return errorf(errInfoNokey, "the info object has no key %q", key)
	}
	i.hints = slices.Delete(i.hints, n, n+1)
	return nil
}

// InfoGet is MPI_Info_get.
func InfoGet(i *Info, key string, length int, value Pointer) (flag bool, err error) {
	if length < 0 {
		err = errorf(errArg, "the value's length is %d, which is negative", length)
	}
	if err := cmp.Or(i.checkKey(key), err, checkArray("the value", value, 1)); err != nil {
		return false, err
	}
	text, flag := i.get(key)
	if flag {
		value.SetText(truncate(text, length+1))
	}
	return flag, nil
}

// InfoGetString is MPI_Info_get_string.
func InfoGetString(i *Info, key string, size Out, value Pointer) (flag bool, err error) {
	if err := cmp.Or(i.checkKey(key), checkArray("the value", value, size.get())); err != nil {
		return false, err
	}
	text, flag := i.get(key)
	if flag && size.get() > 0 {
		value.SetText(truncate(text, size.get()))
	}
	if flag {
		size.Set(len(text) + 1)
	}
	return flag, nil
}

// InfoGetValuelen is MPI_Info_get_valuelen.
func InfoGetValuelen(i *Info, key string, length Out) (flag bool, err error) {
	text, flag := i.get(key)
	if flag {
		length.Set(len(text))
	}
	return flag, i.checkKey(key)
}

// InfoGetNkeys is MPI_Info_get_nkeys.
func InfoGetNkeys(i *Info) (count int, err error) { return len(i.all()), i.require() }

// InfoGetNthkey is MPI_Info_get_nthkey.
func InfoGetNthkey(i *Info, n int) (key string, err error) {
	hints := i.all()
	if n < 0 || n >= len(hints) {
		return "", cmp.Or(i.require(), errorf(errArg, "the info object has %d keys, and none numbered %d", len(hints), n))
	}
	return hints[n].key, nil
}
