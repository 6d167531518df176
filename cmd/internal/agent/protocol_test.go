package agent

import (
	"bytes"
	"reflect"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/fxamacker/cbor/v2"
)

func TestARequestKeepsEveryByte(t *testing.T) {
	sent := StartRequest{Dir: "/caf\xe9", Env: []string{"X=\xff\xfe"}, Ranks: []Rank{{Argv: make([]string, 200_000)}}}
	sent.Ranks[0].Argv[0] = "\x80\xc3"
	var wire bytes.Buffer
	var got StartRequest
	if err := cbor.NewEncoder(&wire).Encode(sent); err != nil {
		t.Fatal(err)
	}
	if err := Decoding.NewDecoder(&wire).Decode(&got); err != nil || !reflect.DeepEqual(got, sent) {
		t.Errorf("the request changed on its way: %v", err)
	}
}

func TestASilentLauncherIsGivenUpUnlessSuspended(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		a := &agent{request: StartRequest{SilenceLimit: time.Minute}}
		commands, start := make(chan Command), time.Now()
		go func() {
			commands <- Command{Signal: syscall.SIGSTOP}
			time.Sleep(time.Hour) // The clock is a fake one.
			commands <- Command{Signal: syscall.SIGCONT}
		}()
		if hungUp := a.commandLoop(commands); hungUp || time.Since(start) != time.Hour+time.Minute {
			t.Errorf("the loop returned %v after %v", hungUp, time.Since(start))
		}
	})
}
