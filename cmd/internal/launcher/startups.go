package launcher

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os/exec"
	"regexp"
	"sync"
	"time"

	"github.com/mca/mca/framework/launch"
)

// maxConnecting bounds the agents that are being started at one time by other means than ssh.
const maxConnecting = 64

// connectLimit returns how many agents may be starting at one time. Connections to many hosts often pass through
// one gateway, whose sshd drops new ones while too many have not yet logged in.
func (l *launcher) connectLimit(ctx context.Context, names []string) int {
	for _, name := range names {
		for _, m := range l.modules.Modules {
			if m.Name == "ssh" {
				return launch.MaxStartups.Get(l.Settings.Params)
			}
			if _, err := m.Module.Command(ctx, name, []string{"true"}); err == nil {
				break // This component comes before ssh. Its command is never started.
			}
		}
	}
	return maxConnecting
}

// connectWithRetries is like connect, but tries again while an sshd drops the connection. That can happen within
// the limit too, because other users share the gateway.
func (l *launcher) connectWithRetries(ctx context.Context, name string) (*host, error) {
	limit := launch.Timeout.Get(l.Settings.Params)
	for start, pause := time.Now(), 100*time.Millisecond; ; pause = min(2*pause, 2*time.Second) {
		h, err := l.connect(ctx, name)
		if !wasDropped(err) {
			return h, err
		}
		if time.Since(start) > limit {
			return nil, fmt.Errorf("%w; it was tried for %s=%v, so see whether sshd is over its MaxStartups or bars "+
				"this host", err, launch.Timeout.Name, limit)
		}
		l.Settings.Log.Info("sshd dropped a connection; trying again", "host", name)
		select {
		case <-time.After(pause + rand.N(pause)): // The random part keeps the connections from returning together.
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		}
	}
}

// OpenSSH reports a dropped connection in these words. It also ends with them when a gateway has failed for a
// lasting reason, which it then gives first.
var (
	droppedPattern = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`Connection (closed|reset) by`) })
	lastingPattern = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`ssh: |forwarding failed|Permission denied|verification failed`)
	})
)

// wasDropped reports whether ssh failed because the server closed the connection without giving a reason.
func wasDropped(err error) bool {
	const sshFailed = 255
	exit, ok := errors.AsType[*exec.ExitError](err)
	return ok && exit.ExitCode() == sshFailed &&
		droppedPattern().MatchString(err.Error()) && !lastingPattern().MatchString(err.Error())
}
