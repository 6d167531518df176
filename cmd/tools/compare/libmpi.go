//go:build unix

package main

import (
	"slices"
	"strings"
)

// onLibmpi runs a program that was built for MPICH.
func onLibmpi(flags string, program ...string) contender {
	launcher := append([]string{*mca, "run"}, strings.Fields(flags+" "+*extra)...)
	return contender{name: "mca", launcher: launcher, program: program}
}

// libmpiSuites run the very binary that MPICH runs.
func libmpiSuites() []arena {
	basic := basicSuites()
	shm, tcp := onLibmpi("", *bin+"/peer-mpich"), onLibmpi("--param btl=tcp", *bin+"/peer-mpich")
	mpichOverTCP := hydra("-bind-to core")
	mpichOverTCP.env = []string{"UCX_TLS=tcp,self", "UCX_NET_DEVICES=lo", "MPIR_CVAR_NOLOCAL=1"}
	crossing := shm
	crossing.step = "crossing"
	return []arena{
		{
			ranks: 2, contenders: []contender{shm, hydra("-bind-to core")}, turn: 15e3,
			cases: libmpiCases(slices.Concat(basic[0].cases, patterns("shm"))),
		},
		{ranks: 2, contenders: []contender{tcp, mpichOverTCP}, cases: libmpiCases(basic[1].cases)},
		{
			ranks: 2, contenders: []contender{shm, ours("").called("Go"), crossing.called("crossing")},
			turn: 15e3, summed: true, cases: []benchCase{
				{"libmpi against Go: latency, 8 B", "latency", 8, 1},
				{"libmpi against Go: barrier", "barrier", 0, 1},
				{"libmpi against Go: allreduce 8 B", "allreduce", 8, 1},
			},
		},
		{ranks: 2, contenders: []contender{crossing, hydra("-bind-to core")}, turn: 15e3, cases: []benchCase{
			{"libmpi crossing, against bcast 8 B", "bcast-first", 8, 0},
		}},
	}
}

func libmpiCases(cases []benchCase) (ours []benchCase) {
	for _, c := range cases {
		ours = append(ours, benchCase{"libmpi " + strings.Replace(c.title, "mpi.Alloc", "Alloc_mem", 1), c.step, c.size, 1})
	}
	return ours
}

// lammpsJobs melt a crystal on two ranks, and on four that share two cores.
func lammpsJobs() []wholeJob {
	if *lammpsMPICH == "" || *against != "" {
		return nil
	}
	args := []string{"-in", "cmd/tools/mpitests/in.melt", "-log", "none"}
	us := onLibmpi("", append([]string{*lammpsMPICH}, args...)...)
	mpich, crowded := hydra("-bind-to core"), crowdedContenders()
	mpich.program = us.program
	crowded[0].launcher, crowded[0].program = us.launcher, us.program
	crowded[1].program = append([]string{*lammpsOpenMPI}, args...)
	turns := 5 * *rounds // The contenders differ by far less than two runs of one do.
	return []wholeJob{
		{"libmpi LAMMPS, 2 ranks", 1, 2, turns, []contender{us, mpich}, nil},
		{"libmpi LAMMPS, 4 ranks", 1, 4, turns, crowded, nil},
	}
}
