package cli

import (
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/mca/mca/params"
)

// programFollows annotates a command whose flags end where a program's arguments
// begin. Its value names the operand that comes before the program, if there is one.
const programFollows = "program follows"

// respell rewrites the spellings that mpirun's users know into ones that the flag parser does.
func respell(root *cobra.Command, args []string) ([]string, error) {
	cmd, _, err := root.Find(args)
	if err != nil || cmd.Flags().Lookup("param") == nil {
		return args, nil //nolint:nilerr // Executing the command reports it.
	}
	words := strings.Count(cmd.CommandPath(), " ")
	own, stop := cmd.Annotations[programFollows]
	flags, rest, err := respellFlags(cmd.Flags(), args[words:], stop)
	if own != "" && len(rest) > 0 && rest[0] != "--" { // Flags may also follow the command's own operand.
		var more, program []string
		more, program, err = respellFlags(cmd.Flags(), rest[1:], stop)
		flags, rest = append(flags, more...), append(rest[:1:1], program...)
	}
	return slices.Concat(args[:words], flags, rest), err
}

// respellFlags respells the flags at the start of args. It also returns the arguments that follow them.
func respellFlags(flags *pflag.FlagSet, args []string, stopAtOperand bool) (out, rest []string, err error) {
	for len(args) > 0 && args[0] != "--" {
		words, used := args[:1], 1
		if len(args[0]) > 1 && args[0][0] == '-' {
			if words, used, err = respellFlag(flags, args); err != nil {
				return nil, nil, err
			}
		} else if stopAtOperand {
			break
		}
		out, args = append(out, words...), args[used:]
	}
	return out, args, nil
}

// respellFlag respells the flag in args[0], and says how many of args it takes up. It accepts other launchers' flags,
// one dash before a long name, and --param NAME VALUE.
func respellFlag(flags *pflag.FlagSet, args []string) (words []string, used int, err error) {
	name, _, _ := strings.Cut(strings.TrimLeft(args[0], "-"), "=")
	if name == "mca" {
		name = "param"
	}
	if foreign, ok := findForeignFlag(name); ok && flags.Lookup("np") != nil {
		values, used := flagValues(args, foreign.values)
		if foreign.values > 0 && len(values) == 0 {
			return nil, 0, params.Errorf("%s needs a value", args[0])
		}
		if words, err = foreign.translate(values); err != nil {
			return nil, 0, params.Errorf("%s is not supported: %w", strings.Join(args[:used], " "), err)
		}
		return words, used, nil
	}
	flag := flags.Lookup(name)
	if len(name) == 1 {
		flag = flags.ShorthandLookup(name)
	}
	wanted := 1
	switch {
	case flag == nil && len(name) > 1 && !isShorthandWithValue(flags, name):
		return []string{"--" + strings.TrimLeft(args[0], "-")}, 1, nil // The parser then names the whole flag.
	case flag == nil:
		return args[:1], 1, nil
	case name == "param":
		wanted = 2
	case flag.NoOptDefVal != "":
		wanted = 0
	}
	values, used := flagValues(args, wanted)
	return []string{strings.Join(append([]string{"--" + flag.Name}, values...), "=")}, used, nil
}

// isShorthandWithValue reports whether a word is like n4 or xHOME, and not the name of a flag that mca lacks.
func isShorthandWithValue(flags *pflag.FlagSet, word string) bool {
	flag := flags.ShorthandLookup(word[:1])
	return flag != nil && (flag.Value.Type() != "count" || strings.Trim(word[1:], "0123456789") == "")
}

// flagValues returns up to wanted values of the flag in args[0], and how many of args they take up with the flag.
// A value of the form NAME=VALUE stands for two.
func flagValues(args []string, wanted int) (values []string, used int) {
	if _, value, joined := strings.Cut(args[0], "="); joined {
		values = []string{value}
	}
	for used = 1; len(values) < wanted && used < len(args); used++ {
		if len(values) == 1 && strings.Contains(values[0], "=") {
			break
		}
		values = append(values, args[used])
	}
	return values, used
}
