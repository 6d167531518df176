package main

import (
	_ "embed"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
)

//go:embed in.melt
var melt []byte

// programs are the real programs. Each check also shows that the ranks were one job.
func programs() []test {
	netpipe := test{
		name: "netpipe", ranks: 2, args: []string{"-i", "-o", "np.out"}, prepare: debian("usr/bin/NPmpich2", nil),
		check: prints(0, lines{`Integrity check passed`: 43, `8388609 bytes`: 1}),
	}
	tests := []test{netpipe, blacs("xCbtest"), blacs("xFbtest")}
	edit := func(input string) string { return noEstimates(twoGrids(input)) }
	for _, s := range []struct {
		tester, input string
		passes        int
	}{{"xdlu", "LU", 120}, {"xdllt", "LLT", 216}, {"xdqr", "QR", 176}, {"xdinv", "INV", 160}} {
		tests = append(tests, test{
			name: "scalapack/" + s.tester, ranks: 2, prepare: debian(testers+s.tester, edit, s.input+".dat"),
			check: prints(0, lines{fmt.Sprint(` `, s.passes, ` tests completed and passed`): 1, ` 0 tests .* failed`: 1}),
		})
	}
	for i, routines := range []int{8, 7, 8} {
		tester, input := fmt.Sprintf("dpb%dtst", i+1), fmt.Sprintf("PBLAS/PDBLAS%dTST.dat", i+1)
		tests = append(tests, test{
			name: "pblas/" + tester, ranks: 2, prepare: debian(testers+"PBLAS/"+tester, twoGrids, input),
			check: prints(0, lines{` 8 +8 +0 +0$`: routines}),
		})
	}
	for ranks := 1; ranks <= 4; ranks++ {
		last := fmt.Sprint(`250 +1.6645597 +-4.7774327 +0 +-2.2812174 +5.7526089 *\nLoop time .* on `, ranks, ` procs`)
		tests = append(tests, test{
			name: "lammps", ranks: ranks, slow: ranks%2 == 1, args: []string{"-in", "in.melt", "-log", "none"},
			prepare: func(dir string) (command, error) {
				return command{argv: []string{*lammps}}, os.WriteFile(dir+"/in.melt", melt, 0o666)
			},
			check: prints(0, lines{last: 1}),
		})
	}
	pingpong := []string{"pingpong", "-n", "1048576"}
	if !*full {
		pingpong = append(pingpong, "--skip", "1", "--loop", "20", "--skip-large", "1", "--loop-large", "20")
	}
	tests = append(tests,
		mpi4py(lines{`process 0 of 2`: 1, `process 1 of 2`: 1}, "helloworld"),
		mpi4py(lines{`^time for 1 loops = .*\(2 processes`: 1}, "ringtest"),
		mpi4py(lines{`^ +1048576 +\d`: 1}, pingpong...))
	for i := range tests {
		tests[i].name = "programs/" + tests[i].name
	}
	return tests
}

func mpi4py(want lines, args ...string) test {
	return test{name: "mpi4py/" + args[0], ranks: 2, args: args, check: prints(0, want),
		prepare: func(string) (command, error) {
			return command{argv: []string{*python, "-m", "mpi4py.bench"}, interpreted: true}, nil
		},
	}
}

// blacs runs a BLACS tester, whose last test calls MPI_Abort. Without -full it tries one of its five precisions.
func blacs(tester string) test {
	edit, summaries := func(input string) string { return input }, 22
	if !*full {
		edit, summaries = strings.NewReplacer("\n5"+strings.Repeat(" ", 31)+"Number of precisions", "\n1",
			"'I' 'S' 'D' 'C' 'Z'", "'Z'").Replace, 5
	}
	return test{
		name: "blacs/" + tester, ranks: 4, slow: tester == "xFbtest",
		prepare: debian(testers+tester, edit, "BLACS/bt.dat", "BLACS/sdrv.dat", "BLACS/bsbr.dat", "BLACS/comb.dat"),
		check:   prints(255, lines{` 0 FAILED`: summaries, `[1-9]\d* FAILED`: 0}),
	}
}

// twoGrids changes a tester's input to the two grids that two ranks can form.
func twoGrids(input string) string {
	for line, values := range map[string]string{
		`number of process grids`: "2", `values of P\s*$`: "1 2", `values of Q\s*$`: "2 1",
	} {
		input = regexp.MustCompile(`(?m)^.*`+line).ReplaceAllString(input, values)
	}
	return input
}

// noEstimates turns off a tester's condition estimates. In ScaLAPACK 2.2.1, PDLACON branches on an uninitialised
// variable, so its ranks now and then go different ways and deadlock.
func noEstimates(input string) string {
	return regexp.MustCompile(`(?m)^T(\s.*Test Cond\. Est\.)`).ReplaceAllString(input, "F$1")
}

const testers = "lib/scalapack/mpich-tests/"

// debian returns the preparation of a program from Debian's packages, whose inputs are edited copies of ScaLAPACK's.
func debian(program string, edit func(string) string, inputs ...string) func(string) (command, error) {
	return func(dir string) (command, error) {
		for _, name := range inputs {
			text, err := os.ReadFile(filepath.Join(*debianDir, "usr/share/scalapack", name))
			if err == nil {
				err = os.WriteFile(filepath.Join(dir, filepath.Base(name)), []byte(edit(string(text))), 0o666)
			}
			if err != nil {
				return command{}, err
			}
		}
		libraries := fmt.Sprintf("LD_LIBRARY_PATH=%s/lib:%[1]s/lib/blas:%[1]s/lib/lapack", *debianDir)
		return command{argv: []string{filepath.Join(*debianDir, program)}, env: []string{libraries}}, nil
	}
}

// lines says how often each regular expression must match.
type lines map[string]int

func prints(wantStatus int, want lines) func(string, int) error {
	return func(output string, status int) error {
		if status != wantStatus {
			return fmt.Errorf("exit status %d, not %d", status, wantStatus)
		}
		for pattern, count := range want {
			if n := len(regexp.MustCompile("(?m)"+pattern).FindAllString(output, -1)); n != count {
				return fmt.Errorf("it printed %q %d times, not %d", pattern, n, count)
			}
		}
		return nil
	}
}
