package jobctl

import (
	"os"
	"strings"
	"testing"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/mca/mca/framework/internal/oobtree"
)

func TestServerEndsWhileItsDirectoryHangs(t *testing.T) {
	var logged strings.Builder
	logger := hclog.New(&hclog.LoggerOptions{Output: &logged})
	log := func() hclog.Logger { return logger }
	m := oobtree.New(func(*oobtree.LostError) {})
	defer m.Close()
	folder := NewFolder(t.TempDir(), log)
	contact := func() ContactInfo { return ContactInfo{Info: Info{ID: "job"}, Secret: []byte{1}} }
	s := NewServer(m, folder, NewReporter(func([]byte) error { return nil }, log), contact, log)
	s.Start(false, func(Request) {})
	s.stopPolling() // So no other goroutine reads the timeout.
	s.stopPolling, folder.timeout = func() {}, time.Millisecond

	mount := make(chan struct{})
	folder.Do(func() { <-mount })
	s.admit(0, Request{ID: "late"})
	s.Reopened()
	s.Close()
	if n := strings.Count(logged.String(), "does not answer"); n != 1 {
		t.Errorf("there are %d warnings: %s", n, &logged)
	}

	close(mount)
	<-folder.last
	if reply, err := readJSON[Reply](replyFile(folder.path, "late")); err != nil || reply.Err != ErrEnded.Error() {
		t.Errorf("once the directory is back, the reply is %+v (%v)", reply, err)
	}
	if _, err := os.Stat(contactFile(folder.path, "job")); err == nil || folder.hung() {
		t.Error("the work that was queued has not been done in order")
	}
}
