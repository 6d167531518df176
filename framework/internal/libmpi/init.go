package libmpi

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"math/bits"
	"os"
	"strings"
	"syscall"

	"github.com/mca/mca/framework/internal/config"
	"github.com/mca/mca/framework/internal/instance"
	"github.com/mca/mca/framework/internal/rte"
)

const (
	threadSingle   = 0 // MPI_THREAD_SINGLE
	threadMultiple = 3 // MPI_THREAD_MULTIPLE
)

// A process is one rank. MPI_Init sets these, and they never change afterwards.
var (
	job         *instance.Instance
	process     *rte.Rank
	ctx         context.Context // Every call runs under it. It ends with the job.
	threadLevel int
	mainThread  uintptr
)

// Init is MPI_Init.
func Init(argc, argv Pointer) error {
	_, err := InitThread(argc, argv, threadSingle)
	return err
}

// InitThread is MPI_Init_thread. Every call is safe from any thread, whatever the level.
func InitThread(_, _ Pointer, required int) (provided int, err error) {
	switch {
	case shell.phase.Load() != unstarted:
		return 0, errors.New("MPI can be initialized only once")
	case required < threadSingle || required > threadMultiple:
		return 0, errorf(errArg, "%d is no level of thread support", required)
	}
	importEnvironment()
	ignore := func(s syscall.Signal) bool { return uint8(shell.ignoreUnhandled.call(uintptr(s))) != 0 }
	opened, outcome := instance.Open(context.Background(), config.Config{
		IgnoreSignal: ignore, NoSafePoints: true, Outside: &pointers,
	})
	if opened == nil {
		exitWith(outcome)
	}
	if opened.AlreadyFinished() != "" {
		exitWith(opened.Close(opened.Finish(opened.Rank.Context(), nil)))
	}
	job, process, ctx = opened, opened.Rank, opened.Rank.Context()
	threadLevel, mainThread = required, shell.threadSelf.call()
	predefineComms(opened.World)
	for key, value := range map[Handle]int{
		keyTagUB: math.MaxInt32, keyHost: procNull, keyIO: anySource, keyWtimeIsGlobal: 0,
		keyUniverseSize: process.ID.Size, keyAppnum: programNumber(),
	} {
		environment.predefine(key, value)
	}
	describeLaunch(required)
	shell.rank, shell.size = int64(process.ID.Rank), int64(process.ID.Size)
	for _, t := range scalarTypes {
		shell.scalars[uint8(t.handle)] = t.handle
	}
	shell.phase.Store(running)
	return required, nil
}

// importEnvironment takes over the variables that the program has set, since Go reads those that it started with.
func importEnvironment() {
	var entries []string
	for at := *At[Pointer](shell.environ); at != 0 && *At[Pointer](at) != 0; at = at.add(bits.UintSize / 8) {
		entries = append(entries, At[Pointer](at).Text())
	}
	for _, entry := range entries {
		if name, value, _ := strings.Cut(entry, "="); os.Getenv(name) != value {
			_ = os.Setenv(name, value) // Only a name that no parameter can have is refused.
		}
	}
}

// programNumber returns the place of this rank's program on the launcher's command line.
func programNumber() int {
	rank := process.ID.Rank
	for i, program := range process.Handoff().Programs {
		rank -= program.Ranks
		if rank < 0 {
			return i
		}
	}
	return 0
}

// Finalize is MPI_Finalize.
func Finalize() error {
	if err := cmp.Or(self.deleteAttributes(), world.deleteAttributes()); err != nil {
		return err
	}
	shell.flush.call()
	outcome := job.Close(job.Finish(ctx, nil))
	shell.phase.Store(finalized)
	if outcome.Err != nil {
		exitWith(outcome)
	}
	return nil
}

func exitWith(outcome rte.Outcome) {
	shell.flush.call()
	fmt.Fprint(os.Stderr, outcome.Text)
	os.Exit(outcome.Failure.Status)
}

// fail ends the job because of an error. It does not return.
func fail(err error) {
	if shell.phase.Load() == running {
		shell.flush.call()
		process.Fail(err)
	}
	outcome := rte.Outcome{Text: fmt.Sprintf("mca: %v\n", err)}
	outcome.Failure.Status = 1
	exitWith(outcome)
}

// Abort is MPI_Abort. It ends the whole job, whatever the communicator.
func Abort(_ Handle, code int) {
	status := code & 0xff
	if status == 0 && code != 0 { // A status has only eight bits, and this one would read as success.
		status = 1
	}
	shell.flush.call()
	if shell.phase.Load() == running {
		process.Abort(status, fmt.Sprint("the program called MPI_Abort with code ", code))
	}
	os.Exit(status)
}

// QueryThread is MPI_Query_thread.
func QueryThread() (provided int) { return threadLevel }

// IsThreadMain is MPI_Is_thread_main.
func IsThreadMain() (flag bool) { return shell.threadSelf.call() == mainThread }

// GetProcessorName is MPI_Get_processor_name.
func GetProcessorName() (name string, err error) {
	name, err = os.Hostname()
	return truncate(name, maxProcessorName), err
}
