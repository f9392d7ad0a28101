"""Runs one rank, and says how it ended: mpiexec names neither a killed rank nor the signal.

Usage: _supervisor.py LOG_DIR_OR_EMPTY ARGUMENTS_OF_PYTHON...
"""

import os
import signal
import subprocess
import sys
import time

# The GPUs that the launcher deals out to each machine's ranks, with commas between.
DEVICES_VARIABLE = "SAMPAN_LAUNCH_DEVICES"


def paddle_variables(rank: str, count: str, local_rank: str, local_count: str) -> dict[str, str]:
    """Return what Paddle's launcher tells a rank of its place in the job and on its machine."""
    devices = [*filter(None, os.environ.get(DEVICES_VARIABLE, "").split(","))]
    own = {"FLAGS_selected_gpus": devices[int(local_rank) % len(devices)]} if devices else {}
    return {
        **own,
        **dict.fromkeys(["PADDLE_TRAINER_ID", "PADDLE_GLOBAL_RANK"], rank),
        **dict.fromkeys(["PADDLE_TRAINERS_NUM", "PADDLE_GLOBAL_SIZE"], count),
        **dict.fromkeys(["PADDLE_LOCAL_RANK", "PADDLE_RANK_IN_NODE"], local_rank),
        "PADDLE_LOCAL_SIZE": local_count,
    }


def _announced(mpich: str, open_mpi: str, default: str) -> str:
    return os.environ.get(mpich) or os.environ.get(f"OMPI_COMM_WORLD_{open_mpi}", default)


def main() -> int:
    """Return the rank's exit status."""
    log_dir, *arguments = sys.argv[1:]
    rank, count = _announced("PMI_RANK", "RANK", "0"), _announced("PMI_SIZE", "SIZE", "1")
    local_rank = _announced("MPI_LOCALRANKID", "LOCAL_RANK", rank)
    local_count = _announced("MPI_LOCALNRANKS", "LOCAL_SIZE", count)
    environment = {**os.environ, **paddle_variables(rank, count, local_rank, local_count)}
    # Ctrl-C reaches the rank by itself, and this process must outlast it.
    signal.signal(signal.SIGINT, lambda *_: None)
    child = subprocess.Popen(
        [sys.executable, "-u", *arguments],
        env=environment,
        close_fds=False,  # MPI reaches its launcher through an inherited descriptor.
        stdout=subprocess.PIPE if log_dir else None,
        stderr=subprocess.STDOUT if log_dir else None,
    )
    if child.stdout is not None:
        os.makedirs(log_dir, exist_ok=True)
        with open(os.path.join(log_dir, f"workerlog.{rank}"), "ab", buffering=0) as log:
            while chunk := os.read(child.stdout.fileno(), 1 << 16):
                log.write(chunk)
                os.write(1, chunk)
    if status := child.wait():
        how = f"exited with status {status}"
        if status < 0:
            how = f"was killed by {signal.Signals(-status).name}"
        print(f"Rank {rank} of {count} {how}.", file=sys.stderr, flush=True)
        time.sleep(0.2)  # The launcher drops output that it has not yet forwarded.
        # Death by a signal is what makes every launcher end the other ranks.
        os.kill(os.getpid(), signal.SIGKILL)
    return 0


if __name__ == "__main__":
    sys.exit(main())
