"""Starts a job: ``python -m paddle.distributed.launch --nproc_per_node N script.py``."""

from sampan.distributed.launch import main as launch

__all__ = ["launch"]
