package s3_test

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/mca/mca/checkpoint/snapshot"
	"github.com/mca/mca/framework"
	"github.com/mca/mca/params"
	"github.com/mca/mca/plugins/examples/s3"
)

// serve returns a store whose server is on loopback. The bucket is in the given region, or the server
// has no regions if that is "". handle is told how many requests it has had before.
func serve(
	t *testing.T, region string,
	handle func(w http.ResponseWriter, r *http.Request, earlier int), given ...params.Setting,
) snapshot.Store {
	t.Setenv("AWS_ACCESS_KEY_ID", "test") // This keeps the library from looking elsewhere for credentials.
	t.Setenv("AWS_SECRET_ACCESS_KEY", "secret")
	var requests atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Last-Modified", time.Now().UTC().Format(http.TimeFormat))
		switch asks := r.URL.Query().Has("location"); {
		case asks && region == "":
			w.WriteHeader(http.StatusNotImplemented)
		case asks:
			fmt.Fprintf(w, "<LocationConstraint>%s</LocationConstraint>", region)
		case !strings.Contains(r.Header.Get("Authorization"), "/"+region):
			w.WriteHeader(http.StatusBadRequest)
			fmt.Fprintf(w, "<Error><Code>AuthorizationHeaderMalformed</Code><Region>%s</Region></Error>", region)
		default:
			handle(w, r, int(requests.Add(1))-1)
		}
	}))
	t.Cleanup(server.Close)
	given = append(given,
		params.Setting{Name: "store_s3_endpoint", Value: server.URL},
		params.Setting{Name: "store_s3_bucket", Value: "bucket"})
	set, err := params.Resolve(s3.Component.Params, given)
	if err != nil {
		t.Fatal(err)
	}
	module, err := s3.Component.Open(t.Context(), framework.Settings{Params: set})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { module.Close() })
	store, err := module.At(t.Context(), "/ckpt")
	if err != nil {
		t.Fatal(err)
	}
	return store
}

func TestRegions(t *testing.T) {
	accept := func(http.ResponseWriter, *http.Request, int) {}
	for _, region := range []string{"eu-north-1", ""} {
		if err := serve(t, region, accept).Publish(t.Context(), "runs/1", []byte("x")); err != nil {
			t.Errorf("in region %q: %v", region, err)
		}
	}
	wrong := serve(t, "eu-north-1", accept, params.Setting{Name: "store_s3_region", Value: "us-west-2"})
	err := wrong.Publish(t.Context(), "runs/1", []byte("x"))
	if !strings.Contains(fmt.Sprint(err), "is in eu-north-1") {
		t.Errorf("a wrong region gives %v", err)
	}
}

func TestWritesAreRetried(t *testing.T) {
	for status, write := range map[int]func(snapshot.Store) error{
		http.StatusServiceUnavailable: func(s snapshot.Store) error {
			return s.Put(t.Context(), "1/a", strings.NewReader("payload"))
		},
		http.StatusConflict: func(s snapshot.Store) error { return s.Publish(t.Context(), "1/a", []byte("payload")) },
	} {
		var stored atomic.Bool
		err := write(serve(t, "eu-north-1", func(w http.ResponseWriter, r *http.Request, earlier int) {
			body, _ := io.ReadAll(r.Body)
			if earlier == 0 {
				w.WriteHeader(status)
			} else {
				stored.Store(strings.Contains(string(body), "payload"))
			}
		}))
		if err != nil || !stored.Load() {
			t.Errorf("after status %d: %v, and stored is %v", status, err, stored.Load())
		}
	}
}

func TestBrokenDownloadIsNotAShortFile(t *testing.T) {
	for _, breaks := range []int{1, 100} {
		store := serve(t, "eu-north-1", func(w http.ResponseWriter, _ *http.Request, earlier int) {
			w.Header().Set("Content-Length", "4")
			if earlier < breaks {
				fmt.Fprint(w, "da")
			} else {
				fmt.Fprint(w, "data")
			}
		})
		got := make([]byte, 4)
		err := store.ReadAt(t.Context(), "1/a", got, 0)
		if (err == nil && string(got) == "data") != (breaks == 1) || errors.Is(err, io.ErrUnexpectedEOF) {
			t.Errorf("after %d breaks: %q, %v", breaks, got, err)
		}
	}
}
