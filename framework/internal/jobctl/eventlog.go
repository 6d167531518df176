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
)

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
	now := time.Now().UTC().Format("2006-01-02T15:04:05.000Z")
	_, err = fmt.Fprintf(f, "%s job %s: %s\n", now, job, strings.ReplaceAll(event, "\n", "; "))
	return errors.Join(err, f.Close())
}
