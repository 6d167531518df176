"""Has each rank write each line of standard input at a file's shared pointer."""
import sys

from mpi4py import MPI

world = MPI.COMM_WORLD
log = MPI.File.Open(world, "log", MPI.MODE_WRONLY | MPI.MODE_CREATE)
while line := world.bcast(sys.stdin.readline() if world.rank == 0 else None):
    log.Write_shared(line.encode())
    world.Barrier()
    if world.rank == 0:
        print("wrote", line, end="", flush=True)
log.Close()
