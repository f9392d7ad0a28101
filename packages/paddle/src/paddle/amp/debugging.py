"""Finds NaN and Inf, and counts the dtypes that ops run in."""

from __future__ import annotations

import collections
import contextlib
import enum
import functools
import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from paddle import _lazy
from paddle._refusals import refuse
from sampan.core import Tensor, ops
from sampan.core.dispatch.modes import GlobalMode, set_global_mode
from sampan.core.flags import set_flags
from sampan.core.pytree import tree_leaves

__all__ = [
    "DebugMode",
    "TensorCheckerConfig",
    "check_layer_numerics",
    "check_numerics",
    "collect_operator_stats",
    "disable_operator_stats_collection",
    "disable_tensor_checker",
    "enable_operator_stats_collection",
    "enable_tensor_checker",
]


class DebugMode(enum.Enum):
    """What a check does about NaN or Inf: the first raises, and the others report."""

    CHECK_NAN_INF_AND_ABORT = 0
    CHECK_NAN_INF = 1
    CHECK_ALL_FOR_OVERFLOW = 2
    CHECK_ALL = 3


def check_numerics(
    tensor: Tensor,
    op_type: str,
    var_name: str,
    debug_mode: DebugMode = DebugMode.CHECK_NAN_INF_AND_ABORT,
) -> tuple[Tensor, Tensor]:
    """Return the counts of NaN, Inf and zeros, and the maximum, minimum and mean."""
    x = tensor.detach()
    is_nan = x.isnan()
    counts = ops.stack([is_nan.sum(), x.isinf().sum(), (x == 0).sum()])
    high, low = (ops.where(is_nan, bound, x) for bound in (-math.inf, math.inf))
    values = ops.stack([high.max(), low.min(), x.mean()]).astype("float32")
    nans, infs, _ = counts.tolist()
    report = f"{op_type}: {var_name} has {nans} NaN and {infs} Inf among {x.size} elements."
    if (nans or infs) and debug_mode is DebugMode.CHECK_NAN_INF_AND_ABORT:
        raise RuntimeError(report)
    if nans or infs or debug_mode is DebugMode.CHECK_ALL:
        print(report)
    return counts, values


def check_layer_numerics(func: Callable[..., Any]) -> Callable[..., Any]:
    """Make a layer's ``forward`` raise if an input or an output has NaN or Inf."""

    def check(layer: object, role: str, values: Any) -> Any:
        for x in tree_leaves(values):
            if isinstance(x, Tensor) and x.dtype.is_floating_point and x.size:
                check_numerics(x, type(layer).__name__, role)
        return values

    @functools.wraps(func)
    def forward(self: object, *args: Any, **kwargs: Any) -> Any:
        check(self, "an input", (args, kwargs))
        return check(self, "an output", func(self, *args, **kwargs))

    return forward


class TensorCheckerConfig:
    """When to check every op: in the steps from ``debug_step[0]`` to ``debug_step[1]``, or all.

    A step is a call of `enable_tensor_checker`. ``stack_height_limit`` is a hint.
    """

    def __init__(
        self,
        enable: bool,
        debug_mode: DebugMode = DebugMode.CHECK_NAN_INF_AND_ABORT,
        output_dir: str | None = None,
        checked_op_list: Sequence[str] | None = None,
        skipped_op_list: Sequence[str] | None = None,
        debug_step: Sequence[int] | None = None,
        stack_height_limit: int = 1,
    ) -> None:
        if output_dir or checked_op_list or skipped_op_list:
            refuse("TensorCheckerConfig", "output_dir, checked_op_list or skipped_op_list")
        self.enable, self.debug_mode, self.debug_step = enable, debug_mode, debug_step
        self.current_step_id = 0


def enable_tensor_checker(checker_config: TensorCheckerConfig) -> None:
    """Start a step, and set ``FLAGS_check_nan_inf`` as the settings ask."""
    checker_config.current_step_id += 1
    step = checker_config.current_step_id
    first, last = checker_config.debug_step or (step, step)
    set_flags(
        {
            "FLAGS_check_nan_inf": checker_config.enable and first <= step <= last,
            "FLAGS_check_nan_inf_level": checker_config.debug_mode.value,
        }
    )


def disable_tensor_checker() -> None:
    """Stop checking ops."""
    set_flags({"FLAGS_check_nan_inf": False})


_calls = collections.Counter[tuple[str, str]]()


class _Counting(GlobalMode):
    def __call__(self, op: Any, arguments: Sequence[Any], /) -> Any:
        result = super().__call__(op, arguments)
        for output in tree_leaves(result)[:1]:
            _calls[op.name, output.dtype.label] += 1
        return result


def enable_operator_stats_collection() -> None:
    """Start counting op calls by the dtype of their results."""
    _calls.clear()
    set_global_mode("operator_stats", _Counting())


def disable_operator_stats_collection() -> None:
    """Stop counting, and print the counts."""
    set_global_mode("operator_stats", None)
    for (name, dtype), count in sorted(_calls.items()):
        print(f"{name:<32}{dtype:<12}{count}")


@contextlib.contextmanager
def collect_operator_stats() -> Iterator[None]:
    """Count the block's op calls, and print the counts."""
    enable_operator_stats_collection()
    try:
        yield
    finally:
        disable_operator_stats_collection()


__getattr__, __dir__ = _lazy.attach(__name__)
