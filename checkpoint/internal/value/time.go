package value

import (
	"encoding/binary"
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"
)

// A time is RFC 3339 text, which has an offset and no zone. Unless the time is in UTC, tags ahead
// of the text spell its zone, seven bytes to a tag, so that a reader may skip them. The zone is
// "Local", the name of a location, or an offset in seconds with "=" and a name after it.
const zoneTag = 'z' // It is the top byte of each such tag's number.

func (w *writer) writeTime(t time.Time) {
	if t.IsZero() && t.Location() == time.UTC {
		w.out = append(w.out, headNull)
		return
	}
	w.writeZone(t)
	const day = 24 * 60 * 60
	if _, offset := t.Zone(); offset%60 != 0 || max(offset, -offset) >= day {
		t = t.UTC() // RFC 3339 has no such offset.
	}
	text, err := t.MarshalText()
	w.fail(err)
	w.head(majorText, len(text))
	w.out = append(w.out, text...)
}

func (w *writer) writeZone(t time.Time) {
	location := t.Location()
	if w.inKey && (t != t.Round(0) || location != time.UTC && location != time.Local) {
		w.warn("a map's key is a time with a monotonic reading or a loaded zone, so its entry will not be " +
			"found under the same key; use the time's UTC()")
	}
	if location == time.UTC {
		return
	}
	zone := location.String()
	name, offset := t.Zone()
	if start, end := t.ZoneBounds(); location == time.Local {
		zone = "Local"
	} else if start.IsZero() && end.IsZero() && name == zone {
		zone = strconv.Itoa(offset) + "=" + name
	}
	for part := range slices.Chunk([]byte(zone), 7) {
		number := [8]byte{zoneTag}
		copy(number[1:], part)
		w.out = appendHead(w.out, majorTag, binary.BigEndian.Uint64(number[:]))
	}
}

// writeWrappedZone writes the zone of the time that v embeds. If a pointer on the way to that time
// is nil, it writes null in place of v and returns false.
func (w *writer) writeWrappedZone(p *plan, v reflect.Value) bool {
	if wrapped := reflect.Indirect(p.wrappedTime.of(v)); wrapped.IsValid() {
		t, _ := reflect.TypeAssert[time.Time](wrapped)
		w.writeZone(t)
		return true
	}
	if !v.IsZero() {
		w.warn("a %v that embeds a nil time comes back as its zero value", p.Type)
	}
	w.out = append(w.out, headNull)
	return false
}

// allocateTime returns the time that v embeds, and first allocates the pointers on the way to it.
func (p *plan) allocateTime(v reflect.Value) reflect.Value {
	v = p.wrappedTime.allocateIn(v)
	if v.Kind() == reflect.Pointer {
		v.Set(reflect.New(timeType))
	}
	return reflect.Indirect(v)
}

// cutZone returns the zone that the tags at the start of data spell, and what follows them.
func cutZone(data []byte) (zone string, rest []byte) {
	for data[0] == majorTag|27 && data[1] == zoneTag {
		zone, data = zone+string(data[2:maxHead]), data[maxHead:]
	}
	return strings.TrimRight(zone, "\x00"), data
}

var locations sync.Map // It maps a zone's name to its *time.Location.

func (r *reader) inZone(t time.Time, zone string) time.Time {
	known, _ := locations.Load(zone)
	location, ok := known.(*time.Location)
	if !ok {
		var err error
		location, err = loadZone(zone)
		if err != nil {
			r.warn("a time has only its offset, since %v; import time/tzdata", err)
			return t
		}
		locations.Store(zone, location)
	}
	return t.In(location)
}

func loadZone(zone string) (*time.Location, error) {
	seconds, name, _ := strings.Cut(zone, "=")
	if offset, err := strconv.Atoi(seconds); err == nil {
		return time.FixedZone(name, offset), nil
	}
	location, err := time.LoadLocation(zone)
	if err != nil {
		return nil, fmt.Errorf("its zone %s is unknown here", zone)
	}
	return location, nil
}
