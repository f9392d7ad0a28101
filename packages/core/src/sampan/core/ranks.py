"""This process's place in a job of several, as whatever started the job has set it."""

import os

# The variables for the rank and the count: MPICH and its relatives, Open MPI, then Paddle.
_VARIABLES = [
    ("PMI_RANK", "PMI_SIZE"),
    ("OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE"),
    ("PADDLE_TRAINER_ID", "PADDLE_TRAINERS_NUM"),
]


def launched_rank() -> tuple[int, int]:
    """Return this process's rank and the number of ranks, which are 0 and 1 outside a job.

    Slurm's tasks are often the separate runs of a sweep, so they are a job only once they join one.
    """
    # Slurm may set the PMI variables for any task, but not those of MPICH's own launcher.
    is_slurm_task = "SLURM_PROCID" in os.environ and "MPI_LOCALRANKID" not in os.environ
    for rank_name, count_name in _VARIABLES[is_slurm_task:]:
        if count := os.environ.get(count_name):
            rank = os.environ.get(rank_name, "0")
            if not (rank.isdecimal() and count.isdecimal() and int(rank) < int(count)):
                raise ValueError(f"{rank_name}={rank} is not a rank among {count_name}={count}.")
            return int(rank), int(count)
    return 0, 1


def local_device(count: int) -> int:
    """Return which of the machine's ``count`` devices is this process's own."""
    if selected := os.environ.get("FLAGS_selected_gpus", "").split(",")[0].strip():
        if not selected.isdecimal():
            raise ValueError(f"FLAGS_selected_gpus starts with {selected!r}, which is no number.")
        return int(selected)
    rank, ranks = launched_rank()
    names = "PADDLE_LOCAL_RANK", "MPI_LOCALRANKID", "OMPI_COMM_WORLD_LOCAL_RANK", "SLURM_LOCALID"
    local = next(filter(None, map(os.environ.get, names)), rank) if ranks > 1 else 0
    return int(local) % max(count, 1)
