// docs/examples/heat in C, step for step, so that it prints the same checksum.
#include <inttypes.h>
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static void relax(double *restrict out, const double *above, const double *row, const double *below, int size) {
	double left = 0, here = row[0];
	for (int x = 0; x < size - 1; x++) {
		double right = row[x + 1];
		out[x] = 0.2 * (above[x] + below[x] + left + here + right);
		left = here, here = right;
	}
	out[size - 1] = 0.2 * (above[size - 1] + below[size - 1] + left + here);
}

// The ranks must divide size.
void heat(int size, int steps) {
	int rank, ranks;
	MPI_Comm_rank(MPI_COMM_WORLD, &rank);
	MPI_Comm_size(MPI_COMM_WORLD, &ranks);
	int rows = size / ranks, first = rank * rows, count = rows * size;
	int up = rank > 0 ? rank - 1 : MPI_PROC_NULL, down = rank < ranks - 1 ? rank + 1 : MPI_PROC_NULL;
	double *cells = calloc(count, 8), *next = calloc(count, 8), *above = calloc(size, 8), *below = calloc(size, 8);
	const int spots[3][4] = {{30, 30, 15, 100}, {70, 45, 9, 140}, {45, 75, 12, 80}};
	for (int i = 0; i < count; i++)
		for (int s = 0; s < 3; s++) {
			int dx = 100 * (i % size) / size - spots[s][0], dy = 100 * (first + i / size) / size - spots[s][1];
			if (dx * dx + dy * dy <= spots[s][2] * spots[s][2]) cells[i] = spots[s][3];
		}
	MPI_Barrier(MPI_COMM_WORLD);
	double start = MPI_Wtime();
	for (int step = 0; step < steps; step++) {
		MPI_Request requests[4];
		MPI_Status *volatile ignore = MPI_STATUSES_IGNORE;
		MPI_Irecv(above, size, MPI_DOUBLE, up, 0, MPI_COMM_WORLD, &requests[0]);
		MPI_Irecv(below, size, MPI_DOUBLE, down, 0, MPI_COMM_WORLD, &requests[1]);
		MPI_Isend(cells, size, MPI_DOUBLE, up, 0, MPI_COMM_WORLD, &requests[2]);
		MPI_Isend(cells + count - size, size, MPI_DOUBLE, down, 0, MPI_COMM_WORLD, &requests[3]);
		MPI_Waitall(4, requests, ignore);
		for (int y = 0; y < rows; y++) {
			double *row = cells + y * size;
			relax(next + y * size, y > 0 ? row - size : above, row, y < rows - 1 ? row + size : below, size);
		}
		double *old = cells;
		cells = next, next = old;
		if ((step + 1) % (steps / 5) == 0) {
			double hottest = 0;
			for (int i = 0; i < count; i++) hottest = cells[i] > hottest ? cells[i] : hottest;
			MPI_Allreduce(MPI_IN_PLACE, &hottest, 1, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD);
			if (rank == 0) printf("step %d of %d: the hottest cell is at %.2f\n", step + 1, steps, hottest);
		}
	}
	uint64_t sum = 0, h;
	for (int i = 0; i < count; i++) {
		memcpy(&h, &cells[i], 8);
		h = (h ^ (uint64_t)(first * size + i)) * 0x9e3779b97f4a7c15;
		sum += h ^ h >> 29;
	}
	MPI_Allreduce(MPI_IN_PLACE, &sum, 1, MPI_UINT64_T, MPI_SUM, MPI_COMM_WORLD);
	if (rank == 0) printf("took %.3f s\nchecksum %016" PRIx64 "\n", MPI_Wtime() - start, sum);
}
