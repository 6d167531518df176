package framework

import (
	"io"
	"os"

	"github.com/hashicorp/go-hclog"

	"github.com/mca/mca/params"
)

var (
	levels = []string{"trace", "debug", "info", "warn", "error", "off"}

	logLevel = params.Enum(params.Spec{
		Name: "log_level", Default: "warn", Choices: levels, Synonyms: map[string]string{"warning": "warn"},
		Help: "The least severe messages that the runtime writes to stderr.",
	})
	logFormat = params.Enum(params.Spec{
		Name: "log_format", Default: "text", Choices: []string{"text", "json"},
		Help: "How log messages are written.",
	})
)

// Verbosity returns the parameter that sets the log level of one framework, or
// of another part of the runtime with the given name.
func Verbosity(name string) params.Param[string] {
	return params.Enum(params.Spec{
		Name: name + "_verbose", Default: "inherit", Level: params.Developer,
		Choices: append([]string{"inherit"}, levels...),
		// Open MPI's verbosity parameters are numbers, so the common ones are accepted.
		Synonyms: map[string]string{"warning": "warn", "0": "inherit", "1": "debug", "10": "debug", "100": "trace"},
		Help:     "Log level of " + name + " alone; inherit follows log_level.",
	})
}

// NewSettings returns settings whose logger writes to w, at the level and in the format that set gives.
// A nil w means standard error.
func NewSettings(set *params.Set, w io.Writer) Settings {
	if w == nil {
		w = os.Stderr
	}
	return Settings{Params: set, Log: hclog.New(&hclog.LoggerOptions{
		Name:              "mca",
		Output:            maskingWriter{w, set},
		Level:             hclog.LevelFromString(logLevel.Get(set)),
		JSONFormat:        logFormat.Get(set) == "json",
		IndependentLevels: true,
	})}
}

// A maskingWriter keeps secrets out of a log, which writes each entry in one piece.
type maskingWriter struct {
	w   io.Writer
	set *params.Set
}

func (m maskingWriter) Write(p []byte) (int, error) {
	_, err := io.WriteString(m.w, m.set.Mask(string(p)))
	return len(p), err
}

// Logger returns the logger of the named framework, at its [Verbosity].
func (s Settings) Logger(name string) hclog.Logger {
	log := s.Log.Named(name)
	if level := Verbosity(name).Get(s.Params); level != "inherit" {
		log.SetLevel(hclog.LevelFromString(level))
	}
	return log
}
