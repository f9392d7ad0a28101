"""Runs one rank, and says how it ended: mpiexec names neither a killed rank nor the signal.

Usage: _supervisor.py LOG_DIR_OR_EMPTY ARGUMENTS_OF_PYTHON...
"""

import os
import signal
import subprocess
import sys
import time


def main() -> int:
    """Return the rank's exit status."""
    log_dir, *arguments = sys.argv[1:]
    rank = os.environ.get("PMI_RANK") or os.environ.get("OMPI_COMM_WORLD_RANK", "0")
    count = os.environ.get("PMI_SIZE") or os.environ.get("OMPI_COMM_WORLD_SIZE", "1")
    environment = {**os.environ, "PADDLE_TRAINER_ID": rank, "PADDLE_TRAINERS_NUM": count}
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
