"""Monte Carlo slab transport on many MPI ranks, each on the GPU of its rank within its node.

    pip install mpi4py numpy cubinet_kernels-*.whl
    mpirun -n 4 python -m mpi4py examples/mpi_slab.py --histories 10000000

Ranks compile nothing and write no file, so any number can start from one shared file system.
"""

import argparse
import math
import sys

import numpy as np
from mpi4py import MPI

from cubinet_kernels import LAYER, cuda, slab_transport

# Thickness, then absorption and scattering cross sections. With no scattering the answer is known.
LAYERS = np.array([(1.0, 0.5, 0.0), (2.0, 0.25, 0.0), (0.5, 2.0, 0.0)], LAYER)
STREAMS = 65_536  # of random numbers on each rank; a thread runs each
SEED = 2026


def select_gpu(world: MPI.Intracomm) -> str:
    """Give each rank of a node its own GPU, and share them if there are too few."""
    node = world.Split_type(MPI.COMM_TYPE_SHARED)
    local_rank = node.rank
    node.Free()
    if not cuda.is_available():
        return "no GPU"  # so the kernel runs on the CPU, with a warning
    device = cuda.select_device(local_rank % len(cuda.gpus))
    return f"device {device.id} ({device.name})"


def count_transmitted(histories: int, rank: int) -> int:
    # Subsequences of one seed never overlap, whereas the streams of different seeds might.
    states = cuda.random.create_xoroshiro128p_states(
        STREAMS, seed=SEED, subsequence_start=rank * STREAMS
    )
    escaped = np.zeros(2, np.int64)
    absorbed, track = np.zeros(len(LAYERS), np.int64), np.zeros(len(LAYERS))
    slab_transport(LAYERS, histories, states, escaped, absorbed, track)
    return int(escaped[1])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--histories", type=int, default=10_000_000, help="over all ranks")
    histories = parser.parse_args().histories
    if histories < 1:
        parser.error("--histories must be at least 1")

    world = MPI.COMM_WORLD
    where = select_gpu(world)
    share = len(range(world.rank, histories, world.size))
    transmitted = count_transmitted(share, world.rank)
    reports = world.gather((MPI.Get_processor_name(), where, share, transmitted))
    if world.rank != 0:
        return

    for rank, (host, where, share, transmitted) in enumerate(reports):
        print(f"rank {rank} on {host}, {where}: {transmitted:,} of {share:,} transmitted")
    measured = sum(report[-1] for report in reports) / histories
    exact = math.exp(-np.dot(LAYERS["thickness"], LAYERS["absorption"]))
    deviation = math.sqrt(exact * (1 - exact) / histories)
    print(f"transmission {measured:.6f} +- {deviation:.6f}, analytic {exact:.6f}")
    if abs(measured - exact) > 5 * deviation:
        sys.exit("They differ by more than 5 standard deviations.")


if __name__ == "__main__":
    main()
