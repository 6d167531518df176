package params

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
)

// Kind is a class of source. A greater Kind overrules a lesser one.
type Kind int

// The kinds of source, weakest first.
const (
	FromDefault     Kind = iota
	FromSiteFile         // params.conf in the site's folder
	FromUserFile         // params.conf in the user's folder
	FromProgram          // mpi.Param
	FromSnapshot         // what the checkpointed run was given
	FromParamFile        // --param-file
	FromEnv              // MCA_PARAM_<name>
	FromFlag             // --param
	FromReconfigure      // mca reconfigure --param
	FromOverride         // override.conf in the site's folder
)

const envPrefix = "MCA_PARAM_"

// A Source is where a value was given.
type Source struct {
	Kind  Kind
	Where string `json:",omitempty"` // the file or the environment variable
	Line  int    `json:",omitempty"`
}

func (s Source) String() string {
	switch s.Kind {
	case FromDefault:
		return "default"
	case FromProgram:
		return "program (mpi.Param)"
	case FromSnapshot:
		return "snapshot"
	case FromEnv:
		return "environment " + s.Where
	case FromFlag:
		return "command line (--param)"
	case FromReconfigure:
		return "mca reconfigure"
	default:
		return fmt.Sprintf("%s:%d", s.Where, s.Line)
	}
}

// Strict reports whether an unknown name from this source is an error. Sources
// that outlive one job may hold names meant for another, so they only warn.
func (s Source) Strict() bool {
	return s.Kind == FromProgram || s.Kind == FromParamFile || s.Kind == FromFlag || s.Kind == FromReconfigure
}

// A Setting is one name and value as somebody typed them.
type Setting struct {
	Name, Value string
	Source      Source
	Dir         string `json:",omitempty"` // where a relative path starts; the working directory if empty
}

// String shows the setting so that its author can find it.
func (s Setting) String() string {
	switch s.Source.Kind {
	case FromFlag, FromReconfigure:
		return fmt.Sprintf("--param %s=%s", s.Name, s.Value)
	case FromEnv:
		return fmt.Sprintf("%s=%s", s.Source.Where, s.Value)
	case FromProgram:
		return fmt.Sprintf("mpi.Param(%q, %q)", s.Name, s.Value)
	default:
		return fmt.Sprintf("%s=%s (%s)", s.Name, s.Value, s.Source)
	}
}

var separators = strings.NewReplacer(".", "_", "-", "_")

// Key returns the setting's name in lower case with underscores.
func (s Setting) Key() string {
	return separators.Replace(strings.ToLower(strings.TrimSpace(s.Name)))
}

// ParseFlag reads the argument of --param.
func ParseFlag(arg string) (Setting, error) {
	name, value, ok := strings.Cut(arg, "=")
	if !ok || strings.TrimSpace(name) == "" {
		return Setting{}, Errorf("--param %s: want --param NAME=VALUE", arg)
	}
	return Setting{Name: name, Value: value, Source: Source{Kind: FromFlag}}, nil
}

// Ambient returns the settings that apply without being asked for: those in
// environ, and in the site's and the user's files, which environ locates.
func Ambient(environ []string) ([]Setting, error) {
	var settings []Setting
	env := map[string]string{}
	for _, entry := range environ {
		variable, value, _ := strings.Cut(entry, "=")
		env[variable] = value
		if name, ok := strings.CutPrefix(variable, envPrefix); ok {
			settings = append(settings, Setting{Name: name, Value: value, Source: Source{Kind: FromEnv, Where: variable}})
		}
	}
	for _, file := range standardFiles(env) {
		found, err := readFile(file)
		if absent(err, file.Kind) {
			continue
		}
		if err != nil {
			return nil, err
		}
		settings = append(settings, found...)
	}
	return settings, nil
}

// absent reports whether err means that a standard file is simply not there.
// Containers often run with a HOME that belongs to somebody else.
func absent(err error, kind Kind) bool {
	return errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) ||
		kind == FromUserFile && errors.Is(err, os.ErrPermission)
}

func standardFiles(env map[string]string) []Source {
	site := env["MCA_SYSCONFDIR"]
	if site == "" {
		site = "/etc/mca"
	}
	files := []Source{
		{Kind: FromSiteFile, Where: filepath.Join(site, "params.conf")},
		{Kind: FromOverride, Where: filepath.Join(site, "override.conf")},
	}
	user := env["XDG_CONFIG_HOME"]
	if user == "" && env["HOME"] != "" {
		user = filepath.Join(env["HOME"], ".config")
	}
	if user != "" {
		files = append(files, Source{Kind: FromUserFile, Where: filepath.Join(user, "mca", "params.conf")})
	}
	return files
}
