package jobctl

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"time"

	"github.com/mca/mca/params"
)

// News is all that rank 0 has to tell its launcher so far.
type News struct {
	Card *Card
	Progress
}

// Progress is how far a run has got.
type Progress struct {
	Listening bool             // tools can reach it
	From      int              // the snapshot that it restored, or tried to
	Protected bool             // its program has protected its variables
	Saved     int              // its latest snapshot
	Stopped   bool             // after that snapshot
	Moving    bool             // and only because the launcher asked
	Changes   []params.Setting // by mca reconfigure
}

// eventLog matches the beginning of a log that Record wrote.
var eventLog = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^(\d{4}-\d\d-\d\dT[\d:.]+Z job |$)`)
})

// openEventLog opens a log, unless the name is taken by a file of the user's.
func openEventLog(path string) (*os.File, error) {
	f, err := openPrivate(path, os.O_RDWR|os.O_APPEND|os.O_CREATE)
	if err != nil {
		return nil, err
	}
	if contents, err := head(f); err != nil || !eventLog().MatchString(contents) {
		return nil, errors.Join(err, f.Close(), fmt.Errorf("%s is not mca's event log", path))
	}
	return f, nil
}

// Record adds a line to the event log in a checkpoint directory.
func Record(dir, job, event string) error {
	f, err := openEventLog(filepath.Join(dir, "events.log"))
	if err != nil {
		f, err = openEventLog(filepath.Join(dir, "mca-events.log"))
	}
	if err != nil {
		return err
	}
	_, err = fmt.Fprintf(f, "%s job %s: %s\n", time.Now().UTC().Format("2006-01-02T15:04:05.000Z"), job, strings.ReplaceAll(event, "\n", "; "))
	return errors.Join(err, f.Close())
}
