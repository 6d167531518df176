package cli

import (
	"errors"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/pflag"

	"github.com/mca/mca/params"
)

// hide keeps flags that serve other launchers' command lines out of the help.
func hide(flags *pflag.FlagSet, names ...string) {
	for _, name := range names {
		flags.Lookup(name).Hidden = true
	}
}

// A count is a flag that takes a positive number. It is 0 if it was not given.
type count int

func (c *count) String() string { return strconv.Itoa(int(*c)) }
func (*count) Type() string     { return "count" }

func (c *count) Set(text string) error {
	n, err := strconv.Atoi(text)
	if err != nil || n < 1 || n > 999_999_999 {
		return errors.New("want a whole number from 1 to 999999999")
	}
	*c = count(n)
	return nil
}

// A choice is a flag that takes one of some words. The first is the default.
type choice struct {
	words []string
	index int
}

func (c *choice) String() string { return c.words[c.index] }
func (c *choice) Type() string   { return strings.Join(c.words, "|") }

func (c *choice) Set(text string) error {
	i := slices.Index(c.words, strings.ToLower(text))
	if i < 0 {
		return errors.New("want " + strings.Join(c.words, " or "))
	}
	c.index = i
	return nil
}

// A duration is a flag that takes a duration, spelled as a parameter's is.
type duration time.Duration

func (*duration) Type() string { return "duration" }

func (s *duration) String() string {
	if *s == 0 {
		return "0"
	}
	return time.Duration(*s).String()
}

func (s *duration) Set(text string) error {
	p := params.Duration(params.Spec{Name: "flag", Default: "0"})
	set, err := params.Resolve([]params.Spec{p.Spec}, []params.Setting{{Name: p.Name, Value: text}})
	if err != nil {
		return errors.New("want a duration such as 90s, 1m30s or 2h")
	}
	*s = duration(p.Get(set))
	return nil
}
