package main

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/mca/mca/framework"
	"github.com/mca/mca/params"
)

const introduction = `# Parameters

<!-- make generate writes this page from the code. -->

These are the parameters of the standard components. [Running jobs](running.md#parameters) says how to
set them. ` + "`mca info --all`" + ` shows their values, and those of installed plugins too.

A parameter marked *uniform* must be equal on all ranks. One marked *place* is not inherited by a restart.
`

func parameters() []byte {
	specs := framework.Default.Specs()
	slices.SortFunc(specs, func(a, b params.Spec) int { return cmp.Compare(a.Name, b.Name) })
	page, last := bytes.NewBufferString(introduction), ""
	for _, s := range specs {
		if group, _, _ := strings.Cut(s.Name, "_"); group != last {
			fmt.Fprintf(page, "\n## %s\n\n| name | default | takes | for | meaning |\n|---|---|---|---|---|\n", group)
			last = group
		}
		fmt.Fprintf(page, "| `%s` | %s | %s | %v | %s |\n", s.Name, code(s.Default), takes(s), s.Level, meaning(s))
	}
	return page.Bytes()
}

func code(words ...string) string {
	if text := strings.Join(words, "`, `"); text != "" {
		return "`" + text + "`"
	}
	return ""
}

func takes(s params.Spec) string {
	switch {
	case s.Type == params.TypeEnum:
		return code(s.Choices...)
	case s.Choices != nil:
		return fmt.Sprint(s.Type, " or ", code(s.Choices...))
	case s.Min != "" && s.Max != "":
		return fmt.Sprint(s.Type, ", ", s.Min, " to ", s.Max)
	case s.Min != "":
		return fmt.Sprint(s.Type, ", from ", s.Min)
	case s.Max != "":
		return fmt.Sprint(s.Type, ", up to ", s.Max)
	}
	return string(s.Type)
}

func meaning(s params.Spec) string {
	text := strings.NewReplacer("<", `\<`, "*", `\*`, "|", `\|`).Replace(s.Help)
	if s.Aliases != nil {
		text += " Also called " + code(s.Aliases...) + "."
	}
	if s.Uniform {
		text += " *uniform*"
	}
	if s.Place {
		text += " *place*"
	}
	return text
}
