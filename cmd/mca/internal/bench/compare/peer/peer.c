// The cases of package bench, for a C MPI. With a folder as its argument it
// serves them as bench.Serve does. With heat SIZE STEPS it is the heat example.
// With none it only starts and finishes.
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

void heat(int size, int steps);

enum { WINDOW = 64, LARGEST = 64 << 20 };
static int rank, ranks, peer;
static char *out, *in;

static void round_trip(int size, int rewrite) {
	if (rank != 0) MPI_Recv(in, size, MPI_BYTE, peer, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
	if (rewrite) memset(out, 0, size);
	MPI_Send(out, size, MPI_BYTE, peer, 0, MPI_COMM_WORLD);
	if (rank == 0) MPI_Recv(in, size, MPI_BYTE, peer, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
}

static void latency(int size, int i) { round_trip(size, 0); }
static void rewritten(int size, int i) { round_trip(size, 1); }
static void barrier(int size, int i) { MPI_Barrier(MPI_COMM_WORLD); }
static void bcast(int size, int i) { MPI_Bcast(out, size, MPI_BYTE, i % ranks, MPI_COMM_WORLD); }
static void allreduce(int size, int i) { MPI_Allreduce(out, in, size / 8, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD); }

static void stream(int size, int i) {
	MPI_Request requests[WINDOW];
	MPI_Status *volatile ignore = MPI_STATUSES_IGNORE;
	for (int w = 0; w < WINDOW; w++) {
		if (rank == 0) MPI_Isend(out, size, MPI_BYTE, peer, 0, MPI_COMM_WORLD, &requests[w]);
		else MPI_Irecv(in, size, MPI_BYTE, peer, 0, MPI_COMM_WORLD, &requests[w]);
	}
	MPI_Waitall(WINDOW, requests, ignore);
	if (rank == 0) MPI_Recv(in, 0, MPI_BYTE, peer, 1, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
	else MPI_Send(out, 0, MPI_BYTE, peer, 1, MPI_COMM_WORLD);
}

static const struct {
	const char *name;
	void (*run)(int size, int i);
	int operations;
} steps[] = {
	{"latency", latency, 2}, {"alloc", latency, 2}, {"rewritten", rewritten, 2}, {"stream", stream, WINDOW},
	{"barrier", barrier, 1}, {"bcast", bcast, 1},   {"allreduce", allreduce, 1},
};

static void serve(const char *dir) {
	char path[4096], name[32];
	int size, iterations;
	snprintf(path, sizeof path, "%s/%d", dir, rank);
	FILE *orders = fopen(path, "r");
	if (!orders || MPI_Alloc_mem(LARGEST, MPI_INFO_NULL, &out) || MPI_Alloc_mem(LARGEST, MPI_INFO_NULL, &in)) MPI_Abort(MPI_COMM_WORLD, 1);
	memset(out, 1, LARGEST);
	memset(in, 1, LARGEST);
	while (fscanf(orders, "%31s %d %d", name, &size, &iterations) == 3) {
		size_t s = 0;
		while (strcmp(steps[s].name, name) != 0)
			if (++s == sizeof steps / sizeof *steps) MPI_Abort(MPI_COMM_WORLD, 1);
		MPI_Barrier(MPI_COMM_WORLD);
		for (int i = 0; i < iterations / 4 + 2; i++) steps[s].run(size, i);
		double start = MPI_Wtime();
		for (int i = 0; i < iterations; i++) steps[s].run(size, i);
		double elapsed = MPI_Wtime() - start;
		MPI_Barrier(MPI_COMM_WORLD);
		if (rank == 0) printf("%g 0\n", elapsed * 1e6 / iterations / steps[s].operations);
		fflush(stdout);
	}
}

int main(int argc, char **argv) {
	MPI_Init(&argc, &argv);
	MPI_Comm_rank(MPI_COMM_WORLD, &rank);
	MPI_Comm_size(MPI_COMM_WORLD, &ranks);
	peer = ranks - 1 - rank;
	if (argc == 2) serve(argv[1]);
	if (argc == 4) heat(atoi(argv[2]), atoi(argv[3]));
	MPI_Barrier(MPI_COMM_WORLD);
	return MPI_Finalize();
}
