//go:build !portable

package launch

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// askAgent looks for an agent among this process's ancestors, unless the process has all that a rank needs.
func askAgent() error {
	fd, err := strconv.Atoi(os.Getenv(lifelineVariable))
	if err == nil && isLifeline(fd) && os.Getenv(handoffVariable) != "" {
		return nil
	}
	onlyShells := true // Nothing that could be a rank lies between this process and the ancestor.
	for pid := os.Getppid(); pid > 0; {
		if conn, uid := dialAgent(pid); conn != nil {
			defer conn.Close()
			if uid != 0 && uid != os.Geteuid() { // Another user must not set this process's parameters.
				return errOtherUser
			}
			return takeAnswer(conn)
		}
		name, parent := describe(pid)
		if onlyShells && slices.Contains(otherLaunchers, name) && lostLaunchersVariables() {
			return fmt.Errorf("%s started this, but a wrapper has cleared the environment; have it keep "+
				"the PMI_ and PMIX_ variables, or set MCA_PARAM_bootstrap=single for separate jobs", name)
		}
		if onlyShells && name == "slurmstepd" && lostSrunsVariables(pid) {
			return errors.New("srun started this, but a wrapper has cleared the environment; have it keep " +
				"the SLURM_, PMI_ and PMIX_ variables, or set MCA_PARAM_bootstrap=single for separate jobs")
		}
		pid, onlyShells = parent, onlyShells && slices.Contains(shells, name)
	}
	// The agent is out of sight from inside a container, but the descriptor that it gave may have come through.
	if isLifeline(3) && os.Getenv("MCA_PARAM_bootstrap") != "single" {
		return errors.New("mca run started this, but a wrapper has cleared the environment; have it keep " +
			"the MCA_ variables, or set MCA_PARAM_bootstrap=single for separate jobs")
	}
	return nil
}

var errOtherUser = errors.New("mca run started this, but a wrapper has changed the user; " +
	"have it keep descriptor 3 and the MCA_ variables")

var (
	// otherLaunchers names the processes that MPICH's and Open MPI's ranks are children of.
	otherLaunchers = []string{"hydra_pmi_proxy", "orted", "orterun", "prted", "prterun", "mpirun"}
	// shells names common programs that only run another and wait for it.
	shells = []string{"sh", "bash", "dash", "zsh", "ksh", "sudo", "time", "timeout"}
)

func lostLaunchersVariables() bool {
	return len(inGroup(os.Environ(), []string{"mca_param_bootstrap", "pmi_", "pmix_", "ompi_comm_world_"})) == 0
}

// lostSrunsVariables reports whether the slurmstepd with this pid runs a step of srun's, of whose variables none is
// left. Such a step has a number, as in [12.0], where a batch script has [12.batch].
func lostSrunsVariables(pid int) bool {
	if !lostLaunchersVariables() || len(inGroup(os.Environ(), []string{"slurm_"})) > 0 {
		return false
	}
	title, _ := os.ReadFile(fmt.Sprintf("/proc/%d/cmdline", pid))
	return regexp.MustCompile(`\[\d+\.\d+`).Match(title)
}

func isLifeline(fd int) bool {
	peer, _ := unix.Getpeername(fd)
	address, ok := peer.(*unix.SockaddrUnix)
	return ok && strings.HasPrefix(address.Name, LifelinePrefix)
}

// describe returns a process's name and its parent, which is 0 if it is not known.
func describe(pid int) (name string, parent int) {
	stat, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	start, end := bytes.IndexByte(stat, '('), bytes.LastIndexByte(stat, ')')
	if start < 0 || end < start {
		return "", 0
	}
	var state string
	_, _ = fmt.Sscan(string(stat[end+1:]), &state, &parent) // The parent stays 0 if this fails.
	return string(stat[start+1 : end]), parent
}

// dialAgent connects to the process pid and says whose it is, or returns nil if that is no agent.
func dialAgent(pid int) (conn *os.File, uid int) {
	fd, err := unix.Socket(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC|unix.SOCK_NONBLOCK, 0)
	if err != nil {
		return nil, 0
	}
	if unix.Connect(fd, &unix.SockaddrUnix{Name: AgentAddress(pid)}) == nil {
		// Anybody can listen on an abstract address, so the kernel is asked who does.
		peer, err := unix.GetsockoptUcred(fd, unix.SOL_SOCKET, unix.SO_PEERCRED)
		if err == nil && int(peer.Pid) == pid && unix.SetNonblock(fd, false) == nil {
			return os.NewFile(uintptr(fd), "agent"), int(peer.Uid)
		}
	}
	unix.Close(fd)
	return nil, 0
}

// takeAnswer reads an agent's answer, and changes the environment to suit.
func takeAnswer(conn *os.File) error {
	answer, control := make([]byte, 1), make([]byte, unix.CmsgSpace(4))
	n, err := 0, error(unix.EINTR)
	for errors.Is(err, unix.EINTR) {
		_, n, _, _, err = unix.Recvmsg(int(conn.Fd()), answer, control, unix.MSG_CMSG_CLOEXEC)
	}
	rest, readErr := io.ReadAll(conn)
	if err := errors.Join(err, readErr); err != nil {
		return fmt.Errorf("cannot ask mca run for this process's rank: %w", err)
	}
	env := strings.Split(string(rest), "\x00")
	switch answer[0] {
	case AnswerChild:
		os.Unsetenv(lifelineVariable)
		dropUnchanged(digests(env))
		return nil
	case AnswerOtherUser:
		return errOtherUser
	case AnswerRank:
		messages, _ := unix.ParseSocketControlMessage(control[:n])
		for _, m := range messages {
			if fds, _ := unix.ParseUnixRights(&m); len(fds) == 1 {
				restoreVariables(env)
				return os.Setenv(lifelineVariable, strconv.Itoa(fds[0]))
			}
		}
	}
	return errors.New("mca run started this, but did not give it a rank; a wrapper must wait for its program")
}

// restoreVariables sets the runtime's variables from env, if a wrapper has cleared them. It keeps any that are set.
func restoreVariables(env []string) {
	if os.Getenv(handoffVariable) != "" {
		return
	}
	for _, entry := range inGroup(env, []string{"mca_", "xdg_runtime_dir=", "xdg_config_home="}) {
		name, value, _ := strings.Cut(entry, "=")
		if _, set := os.LookupEnv(name); !set {
			os.Setenv(name, value)
		}
	}
}
