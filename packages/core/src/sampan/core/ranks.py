"""This process's place in a job of several, as whatever started the job has set it."""

import os

__all__ = ["launched_rank"]

# The variables for the rank and the count: MPICH and its relatives, Open MPI, Paddle, then Slurm.
_VARIABLES = [
    ("PMI_RANK", "PMI_SIZE"),
    ("OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE"),
    ("PADDLE_TRAINER_ID", "PADDLE_TRAINERS_NUM"),
    ("SLURM_PROCID", "SLURM_STEP_NUM_TASKS"),
]


def launched_rank() -> tuple[int, int]:
    """Return this process's rank and the number of ranks, which are 0 and 1 outside a job."""
    for rank_name, count_name in _VARIABLES:
        if count := os.environ.get(count_name):
            rank = os.environ.get(rank_name, "0")
            if not (rank.isdecimal() and count.isdecimal() and int(rank) < int(count)):
                raise ValueError(f"{rank_name}={rank} is not a rank among {count_name}={count}.")
            return int(rank), int(count)
    return 0, 1
