package cli

import (
	"cmp"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// programFollows annotates a command whose flags end where a program's arguments
// begin. Its value names the operand that comes before the program, if there is one.
const programFollows = "program follows"

// foreignFlags maps other launchers' flags to mca's.
var foreignFlags = map[string]string{"mca": "param", "hosts": "host", "machinefile": "hostfile", "f": "hostfile"}

// respell rewrites the spellings that mpirun's users know into ones that the flag parser does.
func respell(root *cobra.Command, args []string) []string {
	cmd, _, err := root.Find(args)
	if err != nil || cmd.Flags().Lookup("param") == nil {
		return args
	}
	words := strings.Count(cmd.CommandPath(), " ")
	own, stop := cmd.Annotations[programFollows]
	flags, rest := respellFlags(cmd.Flags(), args[words:], stop)
	if own != "" && len(rest) > 0 && rest[0] != "--" { // Flags may also follow the command's own operand.
		more, program := respellFlags(cmd.Flags(), rest[1:], stop)
		flags, rest = append(flags, more...), append(rest[:1:1], program...)
	}
	return slices.Concat(args[:words], flags, rest)
}

// respellFlags accepts -np, --mca, one dash before a long name, and --param NAME VALUE.
// It also returns the arguments that follow the flags.
func respellFlags(flags *pflag.FlagSet, args []string, stopAtOperand bool) (out, rest []string) {
	for ; len(args) > 0 && args[0] != "--"; args = args[1:] {
		arg := args[0]
		if len(arg) < 2 || arg[0] != '-' {
			if stopAtOperand {
				break
			}
			out = append(out, arg)
			continue
		}
		name, value, joined := strings.Cut(strings.TrimLeft(arg, "-"), "=")
		name = cmp.Or(foreignFlags[name], name)
		flag := flags.Lookup(name)
		if len(name) == 1 {
			flag = flags.ShorthandLookup(name)
		}
		if flag != nil && !joined && flag.NoOptDefVal == "" && len(args) > 1 {
			value, joined, args = args[1], true, args[1:]
		}
		if name == "param" && !strings.Contains(value, "=") && len(args) > 1 {
			value, args = value+"="+args[1], args[1:]
		}
		if flag != nil && joined {
			arg = "--" + flag.Name + "=" + value
		} else if flag != nil {
			arg = "--" + flag.Name
		}
		out = append(out, arg)
	}
	return out, args
}
