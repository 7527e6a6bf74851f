# SPDX-License-Identifier: BSD-3-Clause
"""Two ranks exchange NumPy arrays of 1 MiB ten times, and fork in between."""

import os

import numpy
from mpi4py import MPI

COUNT = 131072
rank = MPI.COMM_WORLD.rank

for step in range(10):
    out = numpy.arange(COUNT, dtype=float) + step + rank
    received = numpy.zeros(COUNT)
    if step == 5 and os.fork() == 0:
        out[:] = -1
        os._exit(0)
    if step == 5:
        os.wait()
    MPI.COMM_WORLD.Sendrecv(out, 1 - rank, recvbuf=received, source=1 - rank)
    assert (received == numpy.arange(COUNT) + step + 1 - rank).all()

print("halo: ok")
