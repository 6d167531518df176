package lifeline

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"sync"

	"github.com/mca/mca/framework/bootstrap"
)

// Serve passes a rank's calls on to backend until the lifeline closes. It calls
// backend.Close only if the rank says that it has finished.
func Serve(lifeline io.ReadWriter, backend bootstrap.Module, joined func(pid int)) {
	ctx, cancel := context.WithCancel(context.Background())
	var fences sync.WaitGroup
	defer fences.Wait()
	defer cancel()
	respond := func(r reply, err error) {
		r.Missing = errors.Is(err, bootstrap.ErrNotFound)
		if err != nil {
			r.Err = err.Error()
		}
		_ = json.NewEncoder(lifeline).Encode(r) // If the write fails, so does the next read.
	}
	rejoiner, _ := backend.(bootstrap.Rejoiner)
	for decoder := json.NewDecoder(lifeline); ; {
		var r request
		if decoder.Decode(&r) != nil {
			return
		}
		var err error // It is set only by calls that have no reply.
		switch {
		case r.Op == "join" && r.Version == version:
			joined(r.Pid)
			id, err := backend.Join(ctx)
			respond(reply{Identity: &id}, err)
		case r.Op == "put":
			err = backend.Put(ctx, r.Key, r.Value)
		case r.Op == "fence": // A fence waits in the background, so that an abort can still be read.
			fences.Go(func() { respond(reply{}, backend.Fence(ctx)) })
		case r.Op == "rejoin" && rejoiner != nil:
			fences.Go(func() {
				run, err := rejoiner.Rejoin(ctx, r.Value)
				respond(reply{Run: run}, err)
			})
		case r.Op == "get":
			value, err := backend.Get(ctx, r.Rank, r.Key)
			respond(reply{Value: value}, err)
		case r.Op == "abort" && r.Failure != nil:
			err = backend.Abort(*r.Failure)
		case r.Op == "report":
			if reporter, ok := backend.(bootstrap.Reporter); ok {
				err = reporter.Report(r.Value)
			}
		case r.Op == "finish":
			err = backend.Close()
		default:
			respond(reply{}, fmt.Errorf("this mca command is older than the program's library "+
				"(it does not know %q); upgrade it", r.Op))
		}
		if err != nil {
			return
		}
	}
}

// Welcome answers the call of Rejoin in which a process was saved, now that it has been restored. Serve follows.
func Welcome(lifeline io.Writer, run bootstrap.Run) error {
	return json.NewEncoder(lifeline).Encode(reply{Run: &run})
}
