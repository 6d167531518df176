package cli

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/mca/mca/checkpoint/snapshot"
	"github.com/mca/mca/cmd/internal/launcher"
	"github.com/mca/mca/cmd/internal/launcher/placement"
	"github.com/mca/mca/params"
)

// programFlags may be given again after each colon.
type programFlags struct {
	ranks   count
	exports []string
}

func (p *programFlags) register(flags *pflag.FlagSet) {
	flags.VarP(&p.ranks, "np", "n", "start `N` ranks (default: one for each slot)")
	flags.StringArrayVarP(&p.exports, "export", "x", nil, "give the ranks an environment variable, as `VAR[=VALUE]`")
	flags.SetInterspersed(false)
}

func (p *programFlags) environ() ([]string, error) {
	var env []string
	for _, export := range p.exports {
		name, value, given := strings.Cut(export, "=")
		if !given {
			value, given = os.LookupEnv(name)
		}
		if name == "" || !given {
			return nil, params.Errorf("-x %s: there is no such variable; set it, or write -x NAME=VALUE", export)
		}
		env = append(env, name+"="+value)
	}
	return env, nil
}

// runFlags are the flags of every command that starts a job.
type runFlags struct {
	programFlags
	paramFlags
	hostLists   []string
	hostfile    string
	mapBy       choice
	printMap    bool
	maxRestarts uint16
	bindTo      choice
	cpusPerRank count
	tagOutput   bool
	timeout     duration
}

func (r *runFlags) register(cmd *cobra.Command) {
	flags := cmd.Flags()
	r.programFlags.register(flags)
	r.paramFlags.register(cmd)
	flags.StringArrayVarP(&r.hostLists, "host", "H", nil,
		"run on a `LIST` of hosts, such as a:4,b:4 (default: the allocation, or this host)")
	flags.StringVar(&r.hostfile, "hostfile", "", "run on the hosts in `FILE`, in Open MPI's form or MPICH's")
	r.mapBy.words = []string{"slot", "node"}
	flags.Var(&r.mapBy, "map-by", "fill each host before the next, or deal the ranks out in turn")
	flags.BoolVar(&r.printMap, "print-map", false, "print each rank's host, and run nothing")
	flags.Uint16Var(&r.maxRestarts, "max-restarts", 0,
		"after a crash or the loss of a host, go on from the newest snapshot, up to `N` times")
	r.bindTo.words = []string{"none", "core"}
	flags.Var(&r.bindTo, "bind-to", "keep each rank on cores of its own")
	flags.Var(&r.cpusPerRank, "cpus-per-rank", "give each rank `N` processors (default: a fair share)")
	flags.BoolVar(&r.tagOutput, "tag-output", false, "start each line of output with its rank")
	flags.Var(&r.timeout, "timeout", "end the job after this long, with status 124")
	flags.Bool("oversubscribe", false, "")
	flags.Bool("allow-run-as-root", false, "")
	// Scripts written for mpirun pass these flags, which mca does not need.
	for _, needless := range []string{"oversubscribe", "allow-run-as-root"} {
		flags.Lookup(needless).Hidden = true
	}
}

func runCommand() *cobra.Command {
	var flags runFlags
	var resume bool
	cmd := &cobra.Command{
		Use:   "run [flags] PROGRAM [ARG]... [: -n N PROGRAM [ARG]...]...",
		Short: "Run a parallel job",
		Long: `Run a parallel job.

Flags after PROGRAM belong to the program. A colon starts another program of the
same job, which may have its own -n and -x. Standard input goes to rank 0.

The exit status is that of the first rank to fail: 128+n for signal n, 126 and
127 as in a shell, 2 for a wrong call or parameter, 75 for a job that stopped
after a snapshot, and 124 for --timeout.`,
		Example:               "  mca run -n 4 --param btl=shm,tcp ./solver\n  mca run -n 1 ./master : -n 7 ./worker",
		Annotations:           map[string]string{programFollows: ""},
		DisableFlagsInUseLine: true,
		RunE: func(cmd *cobra.Command, args []string) error {
			programs, err := flags.programs(args)
			if err != nil {
				return err
			}
			if resume {
				flags.values = append(flags.values, "checkpoint_resume=true")
			}
			return flags.launch(cmd.Context(), programs, "")
		},
	}
	flags.register(cmd)
	cmd.Flags().BoolVar(&resume, "resume", false,
		"go on from a snapshot in checkpoint_dir if there is one, and exit at once if the job had finished")
	return cmd
}

// programs splits the arguments at the colons.
func (r *runFlags) programs(args []string) ([]snapshot.Program, error) {
	var programs []snapshot.Program
	for own := (programFlags{ranks: r.ranks}); ; {
		end := slices.Index(args, ":")
		argv := args
		if end >= 0 {
			argv = args[:end]
		}
		if len(argv) == 0 || argv[0] == "" {
			return nil, params.Errorf("no program to run; write, for example, mca run -n 4 ./solver")
		}
		env, err := own.environ()
		if err != nil {
			return nil, err
		}
		programs = append(programs, snapshot.Program{Ranks: int(own.ranks), Argv: argv, Env: env})
		if end < 0 {
			return programs, nil
		}
		own = programFlags{}
		flags := pflag.NewFlagSet("", pflag.ContinueOnError)
		flags.SetOutput(io.Discard)
		own.register(flags)
		if err := flags.Parse(slices.Concat(respellFlags(flags, args[end+1:], true))); err != nil {
			return nil, params.Errorf("after a colon: %w (only -n and -x go there; put other flags first)", err)
		}
		args = flags.Args()
	}
}

func (r *runFlags) hosts() ([]placement.Host, error) {
	switch {
	case r.hostLists != nil && r.hostfile != "":
		return nil, params.Errorf("give --host or --hostfile, not both")
	case r.hostLists != nil:
		return placement.ParseFlag("--host", strings.Join(r.hostLists, ","))
	case r.hostfile != "":
		text, err := params.ReadText(r.hostfile)
		if err != nil {
			return nil, params.Errorf("cannot read hostfile %s: %w", r.hostfile, err)
		}
		return placement.ParseFile(r.hostfile, text)
	}
	return nil, nil
}

// launch runs the programs in dir, or in the working directory if that is empty.
func (r *runFlags) launch(
	ctx context.Context, programs []snapshot.Program, dir string, inherited ...params.Setting,
) error {
	env, err := r.environ()
	if err != nil {
		return err
	}
	g, err := r.load(append(os.Environ(), env...), inherited...)
	if err != nil {
		return err
	}
	list, err := r.hosts()
	if err != nil {
		return err
	}
	j := launcher.Job{
		Programs: programs, Hosts: list, Registry: g.registry, Settings: g.Settings, Handoff: g.handoff,
		Dir:       cmp.Or(dir, g.handoff.Dir),
		MapByNode: r.mapBy.String() == "node", PrintMap: r.printMap, MaxRestarts: int(r.maxRestarts),
		BindToCore: r.bindTo.String() == "core", CPUsPerRank: int(r.cpusPerRank),
		TagOutput: r.tagOutput, Timeout: time.Duration(r.timeout),
		Stdin: os.Stdin, Stdout: os.Stdout, Stderr: os.Stderr,
	}
	for i := range programs {
		programs[i].Env = slices.Concat(env, programs[i].Env)
	}
	result, err := launcher.Run(ctx, j)
	if err != nil {
		return err
	}
	if result.Interrupted {
		result.Message += restartHint(ctx, g)
	}
	if !result.Joined {
		if err := g.reportDeferred(); err != nil && result.Status == 0 {
			return err
		}
	}
	if result.Status == 0 && result.Message == "" {
		return nil
	}
	fmt.Fprint(os.Stderr, result.Detail)
	return &exit{result.Status, result.Message}
}
