// Package params owns mca's run-time parameters: how they are declared, where
// their values come from, and which source wins.
//
// A component declares a typed [Param]. The command line, the environment and
// files each yield [Setting]s, which remember their origin. [Resolve] checks
// the settings against the declarations and returns an immutable [Set].
package params

import (
	"fmt"
	"strconv"
	"time"
)

// Type says how a parameter's value is spelled.
type Type string

// These are the types of parameter.
const (
	TypeBool     Type = "bool"
	TypeInt      Type = "int"
	TypeSize     Type = "size"
	TypeDuration Type = "duration"
	TypeString   Type = "string"
	TypePath     Type = "path"
	TypeList     Type = "list"
	TypeEnum     Type = "enum"
	// TypeSelection is a list of component names that a leading ^ negates.
	TypeSelection Type = "selection"
)

// Level says who a parameter is meant for.
type Level int

// These are the levels, from the widest audience to the narrowest.
const (
	User Level = iota
	Tuner
	Developer
)

func (l Level) String() string {
	switch l {
	case User:
		return "user"
	case Tuner:
		return "tuner"
	default:
		return "developer"
	}
}

// A Spec declares a parameter. It is plain data, so that a plugin can send it to its host. Default,
// Min and Max are written as a user would write them.
type Spec struct {
	Name    string // It has the form <framework>_<component>_<name>.
	Type    Type   // Bool, Int and the other constructors set it.
	Default string
	Help    string
	Level   Level

	Min, Max string            // These are the inclusive bounds of an int, a size or a duration.
	Choices  []string          // It lists an enum's values, or words that a duration accepts and reads as 0.
	Synonyms map[string]string // It maps other spellings to a choice or a component.

	Aliases    []string // These other names are accepted silently.
	Deprecated []string // These former names are accepted with a warning.
	Uniform    bool     // The value must be equal on all ranks.
	Place      bool     // The value describes where a job runs, so a restart does not inherit it.
	Secret     bool     // The value is masked wherever it would be shown, and is never saved.
}

// A Param is a Spec that knows the Go type of its value.
type Param[T any] struct {
	Spec
	decode func(canonical string) T
}

// Get returns the parameter's value in s, or its default if s was resolved
// without it.
func (p Param[T]) Get(s *Set) T {
	if e, ok := s.Lookup(p.Name); ok {
		return p.decode(e.Value)
	}
	value, err := p.defaultValue()
	if err != nil {
		panic(err) // The declaration itself is wrong.
	}
	return p.decode(value)
}

func (s Spec) defaultValue() (string, error) {
	value, err := s.canonical(s.Default, "")
	if err != nil {
		return "", fmt.Errorf("parameter %s has a bad default %q: %w", s.Name, s.Show(s.Default), err)
	}
	return value, nil
}

func declare[T any](s Spec, t Type, decode func(string) T) Param[T] {
	s.Type = t
	return Param[T]{s, decode}
}

// Bool declares a parameter that is on or off.
func Bool(s Spec) Param[bool] {
	return declare(s, TypeBool, func(v string) bool { return v == "true" })
}

// Int declares a whole number.
func Int(s Spec) Param[int] { return declare(s, TypeInt, atoi) }

// Size declares a number of bytes, such as 64k or 1.5MiB.
func Size(s Spec) Param[int] { return declare(s, TypeSize, atoi) }

// Duration declares a span of time. A bare number means seconds.
func Duration(s Spec) Param[time.Duration] {
	return declare(s, TypeDuration, func(v string) time.Duration {
		d, _ := time.ParseDuration(v) // A word from Choices does not parse, and so gives 0.
		return d
	})
}

// String declares free text.
func String(s Spec) Param[string] { return declare(s, TypeString, same) }

// Path declares a file name. Its value is absolute, or empty.
func Path(s Spec) Param[string] { return declare(s, TypePath, same) }

// Enum declares one of s.Choices.
func Enum(s Spec) Param[string] { return declare(s, TypeEnum, same) }

// List declares comma-separated words.
func List(s Spec) Param[[]string] { return declare(s, TypeList, splitList) }

// A Filter is the value of a selection. The zero Filter allows everything.
type Filter struct {
	Names   []string
	Exclude bool // If it is set, everything except Names is allowed.
}

// Selection declares a choice of components: "a,b" or "^a,b".
func Selection(s Spec) Param[Filter] {
	return declare(s, TypeSelection, func(v string) Filter {
		if v != "" && v[0] == '^' {
			return Filter{Names: splitList(v[1:]), Exclude: true}
		}
		return Filter{Names: splitList(v)}
	})
}

func same(v string) string { return v }

func atoi(v string) int {
	n, _ := strconv.Atoi(v) // Canonical values always parse.
	return n
}
