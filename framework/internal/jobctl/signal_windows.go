package jobctl

import (
	"strings"
	"syscall"
)

var signalNames = map[syscall.Signal]string{syscall.SIGINT: "SIGINT", syscall.SIGTERM: "SIGTERM"}

// ParseSignal returns the signal with a name such as TERM or SIGTERM, or 0.
func ParseSignal(word string) syscall.Signal {
	for s, name := range signalNames {
		if strings.EqualFold(word, name) || strings.EqualFold("SIG"+word, name) {
			return s
		}
	}
	return 0
}

// SignalName returns a name such as SIGTERM.
func SignalName(s syscall.Signal) string { return signalNames[s] }
