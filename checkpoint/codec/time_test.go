package codec_test

import (
	"strings"
	"testing"
	"time"

	"github.com/mca/mca/checkpoint/codec"
)

type (
	Stamp   struct{ time.Time }
	Pointer struct{ *time.Time }
)

func roundTrip[T any](t *testing.T, v T) (got T, warning string) {
	t.Helper()
	data, warning, err := codec.Marshal(&v)
	if err == nil {
		got, _, err = codec.Unmarshal[T](data)
	}
	if err != nil {
		t.Fatal(err)
	}
	return got, warning
}

func TestEmbeddedTimeKeepsItsZone(t *testing.T) {
	when := time.Unix(1e9, 0).In(time.FixedZone("here", 3600))
	nested, _ := roundTrip(t, struct{ Stamp }{Stamp{when}})
	behind, _ := roundTrip(t, struct{ *Pointer }{&Pointer{&when}})
	if nested.String() != when.String() || behind.String() != when.String() {
		t.Errorf("%v came back as %v and %v", when, nested, behind)
	}
	if got, warning := roundTrip(t, Pointer{}); got.Time != nil || warning != "" {
		t.Errorf("a nil time came back as %v, with the warning %q", got, warning)
	}
	if _, warning := roundTrip(t, struct{ stamped }{stamped{when, "a note"}}); !strings.Contains(warning, "other fields") {
		t.Errorf("a field beside a nested time was lost with the warning %q", warning)
	}
}
