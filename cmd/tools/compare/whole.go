//go:build unix

package main

import (
	"fmt"
	"regexp"
	"strconv"
	"time"
)

// A wholeJob is a case in which each turn is a job of its own.
type wholeJob struct {
	title      string
	target     float64
	ranks      int
	rounds     int
	contenders []contender
	peerArgs   []string
}

const heatSize, heatSteps = "32", "50000"

func wholeJobs() []wholeJob {
	launched := func(program ...string) contender {
		return contender{name: "mca", launcher: []string{*mca, "run"}, program: program}
	}
	hello, peers := launched(beside(*mca, "hello")), shmContenders()[1:]
	heat := launched(beside(*mca, "heat"), "-size", heatSize, "-steps", heatSteps)
	crowded := []contender{hello, ompi("Open MPI sm", "--oversubscribe "+overSM), hydra("")}
	turns := min(*rounds, 15)
	return []wholeJob{
		{"start and finish, 2 ranks", 0.2, 2, turns, chosen(append([]contender{hello}, peers...)), nil},
		{"start and finish, 64 ranks", 0.2, 64, turns, chosen(crowded), nil},
		{
			fmt.Sprintf("heat, %s x %[1]s cells", heatSize), 1, 2, turns,
			chosen(append([]contender{heat}, peers...)), []string{"heat", heatSize, heatSteps},
		},
	}
}

var (
	heatResult   = regexp.MustCompile(`took (\S+) s\nchecksum (\w+)`)
	lammpsResult = regexp.MustCompile(`Loop time of (\S+) (on \d+ procs)`) // The ranks must have been one job.
)

// run takes the time that a solver reports, and otherwise that of the whole command.
func (w wholeJob) run() error {
	times, checksum := make([][]float64, len(w.contenders)), ""
	for range w.rounds {
		for i, c := range w.contenders {
			cmd, start := c.command(w.ranks), time.Now()
			if i > 0 && *against == "" {
				cmd.Args = append(cmd.Args, w.peerArgs...)
			}
			out, err := cmd.Output()
			seconds := time.Since(start).Seconds()
			m := heatResult.FindStringSubmatch(string(out))
			if m == nil {
				m = lammpsResult.FindStringSubmatch(string(out))
			}
			if m != nil {
				if seconds, err = strconv.ParseFloat(m[1], 64); i == 0 {
					checksum = m[2]
				} else if m[2] != checksum {
					err = fmt.Errorf("its checksum is %s, and ours %s", m[2], checksum)
				}
			}
			if err != nil {
				return fmt.Errorf("%s, %s: %w", c.name, w.title, err)
			}
			times[i] = append(times[i], seconds*1e6)
		}
	}
	printRow(w.title, w.target, w.contenders, times, "")
	return nil
}
