// The cases of package bench, for a C MPI. With a folder as its argument it
// serves them as bench.Serve does. With heat SIZE STEPS it is the heat example.
// With none it only starts and finishes.
#include <mpi.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

void heat(int size, int steps);

enum { WINDOW = 64, BURST = 16, PAGE = 4096 };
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

// This call does next to nothing, so on libmpi it takes as long as crossing into Go.
static void crossing(int size, int i) { MPI_Comm_test_inter(MPI_COMM_WORLD, &size); }

static void iallreduce(int size, int i) {
	MPI_Request request;
	MPI_Iallreduce(out, in, size / 8, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD, &request);
	MPI_Wait(&request, MPI_STATUS_IGNORE);
}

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

// The cases of faces.go.

enum { SIDE = 128 };

static void face(int across) {
	static double *cube;
	static MPI_Datatype types[3];
	int length = across == 2 ? 1 : SIDE;
	if (!cube) {
		cube = aligned_alloc(PAGE, sizeof *cube * SIDE * SIDE * SIDE);
		for (int i = 0; i < SIDE * SIDE * SIDE; i++) cube[i] = 1;
		MPI_Type_vector(SIDE, SIDE, SIDE * SIDE, MPI_DOUBLE, &types[1]);
		MPI_Type_vector(SIDE * SIDE, 1, SIDE, MPI_DOUBLE, &types[2]);
		MPI_Type_commit(&types[1]);
		MPI_Type_commit(&types[2]);
	}
	double *opposite = cube + (SIDE - 1) * length;
	if (rank != 0) MPI_Recv(opposite, 1, types[across], peer, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
	MPI_Send(cube, 1, types[across], peer, 0, MPI_COMM_WORLD);
	if (rank == 0) MPI_Recv(opposite, 1, types[across], peer, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
}

static void face_cells(int size, int i) { face(2); }
static void face_rows(int size, int i) { face(1); }

// The patterns of patterns.go.

static char *written(char *buffer, int size) { return memset(buffer, 0, size); }

static void wildcard(int size, int i) {
	MPI_Status status;
	if (rank > peer) MPI_Recv(in, size, MPI_BYTE, MPI_ANY_SOURCE, MPI_ANY_TAG, MPI_COMM_WORLD, &status);
	MPI_Send(written(out, size), size, MPI_BYTE, peer, 0, MPI_COMM_WORLD);
	if (rank < peer) MPI_Recv(in, size, MPI_BYTE, MPI_ANY_SOURCE, MPI_ANY_TAG, MPI_COMM_WORLD, &status);
}

static void burst(int size, int i) {
	MPI_Request requests[BURST];
	MPI_Status *volatile ignore = MPI_STATUSES_IGNORE;
	for (int b = 0; b < BURST; b++) {
		if (rank < peer) MPI_Isend(written(out + b * size, size), size, MPI_BYTE, peer, 0, MPI_COMM_WORLD, &requests[b]);
		else MPI_Irecv(in + b * size, size, MPI_BYTE, peer, 0, MPI_COMM_WORLD, &requests[b]);
	}
	MPI_Waitall(BURST, requests, ignore);
	if (rank < peer) MPI_Recv(in, 0, MPI_BYTE, peer, 1, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
	else MPI_Send(out, 0, MPI_BYTE, peer, 1, MPI_COMM_WORLD);
}

static void halo(int size, int i) {
	MPI_Request requests[4];
	MPI_Status *volatile ignore = MPI_STATUSES_IGNORE;
	int left = (rank + ranks - 1) % ranks, right = (rank + 1) % ranks;
	MPI_Irecv(in, size, MPI_BYTE, left, 0, MPI_COMM_WORLD, &requests[0]);
	MPI_Irecv(in + size, size, MPI_BYTE, right, 1, MPI_COMM_WORLD, &requests[1]);
	MPI_Isend(written(out, size), size, MPI_BYTE, right, 0, MPI_COMM_WORLD, &requests[2]);
	MPI_Isend(written(out + size, size), size, MPI_BYTE, left, 1, MPI_COMM_WORLD, &requests[3]);
	MPI_Waitall(4, requests, ignore);
}

static void bcast_in_turn(int size, int i) {
	int root = i % ranks;
	if (rank == root) written(out, size);
	MPI_Bcast(out, size, MPI_BYTE, root, MPI_COMM_WORLD);
}

static void bcast_from_first(int size, int i) { bcast_in_turn(size, 0); }

static void allgather(int size, int i) {
	MPI_Allgather(written(out, size), size, MPI_BYTE, in, size, MPI_BYTE, MPI_COMM_WORLD);
}

static void alltoall(int size, int i) {
	MPI_Alltoall(written(out, size * ranks), size, MPI_BYTE, in, size, MPI_BYTE, MPI_COMM_WORLD);
}

static void allreduce_written(int size, int i) {
	MPI_Allreduce(written(out, size), in, size / 8, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
}

// The one-sided cases of windows.go.

static MPI_Win window;

static void put_and_flush(int size, int i) {
	if (rank != 0) return;
	MPI_Put(out, size, MPI_BYTE, peer, 0, size, MPI_BYTE, window);
	MPI_Win_flush(peer, window);
}

static void fetch_add(int size, int i) {
	int64_t one = 1, old;
	if (rank != 0) return;
	MPI_Fetch_and_op(&one, &old, MPI_INT64_T, peer, 0, MPI_SUM, window);
	MPI_Win_flush_local(peer, window);
}

static void open_window(int size) {
	char *memory;
	MPI_Win_allocate(size + 8, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &memory, &window);
	memset(memory, 0, size);
	MPI_Win_lock_all(MPI_MODE_NOCHECK, window);
}

static void close_window(void) {
	MPI_Win_unlock_all(window);
	MPI_Win_free(&window);
}

static const struct step {
	const char *name;
	void (*run)(int size, int i);
	int operations, pattern;
} steps[] = {
	{"latency", latency, 2},
	{"alloc", latency, 2},
	{"rewritten", rewritten, 2},
	{"stream", stream, WINDOW},
	{"face-cells", face_cells, 2},
	{"face-rows", face_rows, 2},
	{"barrier", barrier, 1},
	{"bcast", bcast, 1},
	{"allreduce", allreduce, 1},
	{"iallreduce", iallreduce, 1},
	{"crossing", crossing, 1},
	{"wildcard", wildcard, 2, 1},
	{"burst", burst, BURST, 1},
	{"halo", halo, 1, 1},
	{"bcast-first", bcast_from_first, 1, 1},
	{"bcast-in-turn", bcast_in_turn, 1, 1},
	{"allgather", allgather, 1, 1},
	{"alltoall", alltoall, 1, 1},
	{"allreduce-written", allreduce_written, 1, 1},
	{"window-put", put_and_flush, 1},
	{"window-fetch-add", fetch_add, 1},
};

// make_room lays out the buffers as Runner.buffers does: on page boundaries, and with every page touched.
static void make_room(size_t size) {
	static void *memory;
	static size_t half;
	size_t need = (size + PAGE) / PAGE * PAGE;
	if (need <= half) return;
	half = need;
	if (memory) MPI_Free_mem(memory);
	if (MPI_Alloc_mem(2 * half + PAGE, MPI_INFO_NULL, &memory)) MPI_Abort(MPI_COMM_WORLD, 1);
	out = (char *)memory + -(uintptr_t)memory % PAGE;
	in = out + half;
	memset(out, 1, 2 * half);
}

static void loop(const struct step *s, int size, int iterations) {
	for (int i = 0; i < iterations; i++) s->run(size, i);
	if (s->pattern) MPI_Barrier(MPI_COMM_WORLD);
}

static void serve(const char *dir) {
	char path[4096], name[32];
	int size, iterations;
	snprintf(path, sizeof path, "%s/%d", dir, rank);
	FILE *orders = fopen(path, "r");
	if (!orders) MPI_Abort(MPI_COMM_WORLD, 1);
	while (fscanf(orders, "%31s %d %d", name, &size, &iterations) == 3) {
		size_t s = 0;
		while (strcmp(steps[s].name, name) != 0)
			if (++s == sizeof steps / sizeof *steps) MPI_Abort(MPI_COMM_WORLD, 1);
		make_room((size_t)size * (!steps[s].pattern ? 1 : ranks > BURST ? ranks : BURST));
		int one_sided = strncmp(name, "window-", 7) == 0;
		if (one_sided) open_window(size);
		MPI_Barrier(MPI_COMM_WORLD);
		loop(&steps[s], size, iterations / 4 + 1);
		loop(&steps[s], size, 1);
		double start = MPI_Wtime();
		loop(&steps[s], size, iterations);
		double elapsed = MPI_Wtime() - start;
		MPI_Barrier(MPI_COMM_WORLD);
		if (one_sided) close_window();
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
