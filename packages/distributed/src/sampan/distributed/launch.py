"""Starts a job: ``python -m sampan.distributed.launch --nproc_per_node N script.py ...``."""

from __future__ import annotations

import argparse
import os
import sys
from collections.abc import Sequence
from typing import NoReturn

from sampan.distributed._mpiexec import mpiexec_command
from sampan.distributed._supervisor import paddle_variables

__all__ = ["main"]


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser("launch", description="Run a script on several ranks.")
    parser.add_argument("--nproc_per_node", type=int, default=1, help="ranks on each machine")
    parser.add_argument(
        "--ips", default="", help="the machines, with commas between. Run launch on one of them"
    )
    parser.add_argument("--log_dir", help="write each rank's output to LOG_DIR/workerlog.RANK too")
    parser.add_argument("script")
    parser.add_argument("arguments", nargs=argparse.REMAINDER)
    return parser


def main(argv: Sequence[str] | None = None) -> NoReturn:
    """Become the job's launcher, so that a signal to this process reaches every rank."""
    parser = _parser()
    options = parser.parse_args(argv)
    if options.nproc_per_node < 1:
        parser.error(f"--nproc_per_node is {options.nproc_per_node}, but must be at least 1")
    if not os.path.exists(options.script):
        parser.error(f"there is no script {options.script}")
    hosts, arguments = [*filter(None, options.ips.split(","))], [options.script, *options.arguments]
    if options.nproc_per_node == 1 and not (hosts or options.log_dir):
        os.environ.update(paddle_variables("0", "1", "0", "1"))
        os.execv(sys.executable, [sys.executable, *arguments])
    if os.path.isfile(options.script):
        arguments.insert(0, os.path.join(os.path.dirname(__file__), "_rank.py"))
    try:
        command = mpiexec_command(
            options.nproc_per_node, hosts, [options.log_dir or "", *arguments]
        )
    except FileNotFoundError as error:
        sys.exit(str(error))
    os.execv(command[0], command)


if __name__ == "__main__":
    main()
