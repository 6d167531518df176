// Package exec is a launch component that reaches a host through a command of the user's choice, such as
//
//	kubectl exec -i {host} --
//
// The template is split into words once, as a shell would split it. Host names and arguments are put into
// those words afterwards, so whatever they hold stays text.
package exec

import (
	"context"
	"fmt"
	"os/exec"
	"regexp"
	"slices"
	"strings"

	"github.com/kballard/go-shellquote"

	"github.com/mca/mca/framework"
	"github.com/mca/mca/framework/launch"
	"github.com/mca/mca/params"
)

const (
	hostField    = "{host}"
	commandField = "{command}"
	example      = "'kubectl exec -i {host} --'"
)

var template = params.String(params.Spec{
	Name: "launch_exec_command", Place: true,
	Help: "The command that reaches {host}, such as " + example + ". What is to run there follows it, " +
		"or takes the place of {command} as one line for a shell.",
})

// Component is the exec launch component.
var Component = launch.Component{
	Name:        "exec",
	Description: "a command template, such as kubectl exec",
	Priority:    20, // This is above ssh, and below local and the batch systems.
	Params:      []params.Spec{template.Spec},
	Open:        open,
}

func init() { launch.Framework.Register(Component) }

// field matches {host} and its misspellings, but not a shell's ${variable}.
var field = regexp.MustCompile(`(?:^|[^$])(\{\w+\})`)

func open(_ context.Context, s framework.Settings) (launch.Module, error) {
	text := template.Get(s.Params)
	words, err := shellquote.Split(text)
	switch {
	case err != nil:
		return nil, params.Errorf("%s cannot be split into words: %w", template.Name, err)
	case len(words) == 0:
		return nil, framework.Decline("%s is empty; set it to a command such as %s", template.Name, example)
	}
	for _, match := range field.FindAllStringSubmatch(text, -1) {
		if name := match[1]; name != hostField && name != commandField {
			return nil, params.Errorf("%s has %s, but knows only {host} and {command}", template.Name, name)
		}
	}
	if !strings.Contains(text, hostField) {
		return nil, params.Errorf("%s lacks {host}; write it like %s", template.Name, example)
	}
	return module(words), nil
}

// A module is the template's words.
type module []string

func (m module) Command(_ context.Context, host string, argv []string) (*exec.Cmd, error) {
	if strings.HasPrefix(host, "-") {
		return nil, fmt.Errorf("%s would take the host's name for a flag", m[0])
	}
	line := "exec"
	for _, arg := range argv { // shellquote.Join would leave a leading # to start a comment.
		line += " '" + strings.ReplaceAll(arg, "'", `'\''`) + "'"
	}
	fill := strings.NewReplacer(hostField, host, commandField, line)
	var words []string
	for _, word := range m {
		words = append(words, fill.Replace(word))
	}
	if !slices.ContainsFunc(m, func(word string) bool { return strings.Contains(word, commandField) }) {
		words = append(words, argv...)
	}
	if _, err := exec.LookPath(words[0]); err != nil {
		return nil, fmt.Errorf("%w; correct %s", err, template.Name)
	}
	// A batch system signals every process of a job. The command must ignore those signals, because the job
	// still needs it while it takes its last snapshot. The shell only passes the words on.
	const script = `trap '' HUP INT TERM USR1 USR2; exec "$@"`
	return exec.Command("/bin/sh", append([]string{"-c", script, "sh"}, words...)...), nil
}

func (module) Close() error { return nil }
