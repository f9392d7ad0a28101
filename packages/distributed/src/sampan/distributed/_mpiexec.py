"""The command that starts a job's ranks."""

import os
import shutil
import sys
import sysconfig
from collections.abc import Sequence


def mpiexec_command(ranks: int, hosts: Sequence[str], arguments: Sequence[str]) -> list[str]:
    """Return the command that runs Python with ``arguments``, ``ranks`` times on each host."""
    path = os.pathsep.join([sysconfig.get_path("scripts"), os.environ.get("PATH", "")])
    if (mpiexec := shutil.which("mpiexec", path=path)) is None:
        raise FileNotFoundError(
            "Running several processes needs mpiexec. Install Sampan's `distributed` extra, or put "
            "your cluster's MPI on the PATH."
        )
    placement = ["-host", ",".join(f"{host}:{ranks}" for host in hosts)] if hosts else []
    count = str(ranks * max(len(hosts), 1))
    supervised = [sys.executable, os.path.join(os.path.dirname(__file__), "_supervisor.py")]
    return [mpiexec, *placement, "-n", count, *supervised, *arguments]
