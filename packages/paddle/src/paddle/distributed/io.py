"""Saving and loading in a job whose ranks all hold the whole program."""

from __future__ import annotations

from typing import Any

from paddle._refusals import refuse
from paddle.fluid.io import load_inference_model, load_persistables, save_persistables
from sampan.static.checkpoint import is_persistable

__all__ = [
    "is_persistable",
    "load_inference_model_distributed",
    "load_persistables",
    "save_persistables",
]


def load_inference_model_distributed(
    dirname: str,
    executor: Any,
    model_filename: str | None = None,
    params_filename: str | None = None,
    pserver_endpoints: Any = None,
) -> Any:
    """Return the program in a folder, the names of its inputs and its outputs."""
    if pserver_endpoints:
        refuse("load_inference_model_distributed", "parameter servers")
    return load_inference_model(dirname, executor, model_filename, params_filename)
