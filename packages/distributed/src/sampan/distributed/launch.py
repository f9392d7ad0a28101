"""Starts a job: ``python -m sampan.distributed.launch --nproc_per_node N script.py ...``."""

from __future__ import annotations

import argparse
import os
import sys
from collections.abc import Sequence
from typing import NoReturn

from sampan.core.places import available_places
from sampan.distributed._mpiexec import mpiexec_command
from sampan.distributed._supervisor import DEVICES_VARIABLE, paddle_variables

__all__ = ["main"]


def _listed(text: str) -> list[str]:
    return [*filter(None, map(str.strip, text.split(",")))]


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser("launch", description="Run a script on several ranks.")
    add = parser.add_argument
    add("--nproc_per_node", type=int, help="ranks on each machine, by default one for each GPU")
    add("--devices", "--gpus", "--selected_gpus", type=_listed, default=[], help="such as 0,1")
    add("--ips", type=_listed, default=[], help="the machines. Run launch on only one of them")
    add("--nnodes", help="how many machines --ips lists")
    add("--rank", type=int, default=0, help="this machine's place, which must be the first")
    add("--log_dir", help="write each rank's output to LOG_DIR/workerlog.RANK too")
    add("--job_id", default="default", help="the ranks' PADDLE_JOB_ID")
    add("--master", help="the ranks' PADDLE_MASTER. They meet through MPI, which needs none")
    add("--run_mode", choices=["collective"], help="there are no parameter servers")
    for hint in ("--log_level", "--host", "--start_port"):
        add(hint, help="a hint, which does nothing")
    add("script")
    add("arguments", nargs=argparse.REMAINDER)
    return parser


def _selected(devices: list[str], parser: argparse.ArgumentParser) -> list[str]:
    """Return the numbers that a process knows the GPUs by. The option has those of nvidia-smi."""
    if not all(map(str.isdecimal, devices)) or len(set(devices)) < len(devices):
        parser.error(f"--devices is {','.join(devices)}, but must be different numbers")
    if not (visible := _listed(os.environ.get("CUDA_VISIBLE_DEVICES", ""))):
        return devices
    if hidden := [each for each in devices if each not in visible]:
        parser.error(f"--devices has {hidden[0]}, but CUDA_VISIBLE_DEVICES is {','.join(visible)}")
    return [str(visible.index(each)) for each in devices]


def _rank_count(options: argparse.Namespace, parser: argparse.ArgumentParser) -> int:
    """Check the options, and return how many ranks each machine runs."""
    if options.nnodes not in (None, str(max(len(options.ips), 1))) or options.rank > 0:
        parser.error(
            f"--nnodes is {options.nnodes} and --rank is {options.rank}, but one launcher starts "
            "every machine's ranks. List the machines with --ips, and run it on the first alone"
        )
    if not os.path.exists(options.script):
        parser.error(f"there is no script {options.script}")
    if (count := options.nproc_per_node) is None:
        return len(options.devices) or max(len(available_places()) - 1, 1)
    if count < 1:
        parser.error(f"--nproc_per_node is {count}, but must be at least 1")
    return int(count)


def main(argv: Sequence[str] | None = None) -> NoReturn:
    """Become the job's launcher, so that a signal to this process reaches every rank."""
    parser = _parser()
    options = parser.parse_args(argv)
    count, arguments = _rank_count(options, parser), [options.script, *options.arguments]
    os.environ[DEVICES_VARIABLE] = ",".join(_selected(options.devices, parser))
    os.environ.update(PADDLE_JOB_ID=options.job_id, PADDLE_NNODES=str(max(len(options.ips), 1)))
    if options.master:
        os.environ["PADDLE_MASTER"] = options.master
    if count == 1 and not (options.ips or options.log_dir):
        os.environ.update(paddle_variables("0", "1", "0", "1"))
        os.execv(sys.executable, [sys.executable, *arguments])
    if os.path.isfile(options.script):
        arguments.insert(0, os.path.join(os.path.dirname(__file__), "_rank.py"))
    try:
        command = mpiexec_command(count, options.ips, [options.log_dir or "", *arguments])
    except FileNotFoundError as error:
        sys.exit(str(error))
    os.execv(command[0], command)


if __name__ == "__main__":
    main()
