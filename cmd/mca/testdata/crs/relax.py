"""Relaxes a rod that is divided among the ranks, and at its end waits for the file "end"."""
import os
import time

import numpy as np
from mpi4py import MPI

world = MPI.COMM_WORLD
left, right = (world.rank - 1) % world.size, (world.rank + 1) % world.size
rod = np.random.default_rng(world.rank).random(200_000)
status = open("/proc/self/statm")  # A restore must find this under another pid.
with open("log" if world.rank == 0 else os.devnull, "w") as log:
    for step in range(600):
        MPI.Request.Waitall([
            world.Irecv(rod[:1], left), world.Irecv(rod[-1:], right, 1),
            world.Isend(rod[-2:-1], right), world.Isend(rod[1:2], left, 1),
        ])
        rod[1:-1] = (rod[:-2] + rod[1:-1] + rod[2:]) / 3
        energy = world.allreduce(float(np.square(rod).sum()))
        if world.rank == 0:
            print("step", step, energy, flush=True)
            print("step", step, energy, file=log)  # Some of this is always in Python's buffer.
while not os.path.exists("end"):
    time.sleep(0.005)
