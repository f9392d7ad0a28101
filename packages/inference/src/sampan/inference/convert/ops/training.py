"""What only whole programs hold: metrics, first values, and Sampan's ops for training.

Sampan does not write a backward pass op by op. ``sampan_gradients`` says what to differentiate,
and loading applies the gradient rules again.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from sampan.core import Tensor, ops
from sampan.core.dtypes import as_dtype
from sampan.core.ops.copy import overwrite
from sampan.core.ops.random import truncated_normal
from sampan.core.state import HostScalar, read_host_scalar
from sampan.inference.convert.schema import define, defines
from sampan.static.backward import record_pass
from sampan.static.ir.builder import current_builder
from sampan.static.ir.variable import Variable
from sampan.static.program import BackwardPass
from sampan.static.static_mode import ProgramBuilder, default_main_program


@defines("accuracy(_x/Out indices label) Accuracy Correct Total")
def _accuracy(indices: Tensor, label: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    hits = (indices == label.reshape([-1, 1])).any(1)
    return (
        hits.astype("float32").mean(),
        hits.sum().astype("int32"),
        ops.numel(hits).astype("int32"),
    )


define(
    "truncated_gaussian_random(; shape:I mean:f=0.0 std:f=1.0 a:f=-2.0 b:f=2.0 dtype:t='float32')",
    truncated_normal,
)


@defines("coalesce_tensor(input*; copy_data:b=False) Output* FusedOutput")
def _coalesce(parts: list[Tensor], copies: bool) -> tuple[list[Tensor], Tensor]:
    """A recurrent layer joins its weights for cuDNN, and goes on using the parts."""
    if not copies:
        raise ValueError("tensors that share one block of memory are not offered.")
    return parts, ops.concat([each.flatten() for each in parts])


def _building(op: str) -> ProgramBuilder:
    if not isinstance(recorder := current_builder(), ProgramBuilder):
        raise ValueError(f"{op} belongs to a training program. Open that with paddle.load.")
    return recorder


@defines("sampan_gradients(targets* seeds* sources* stops* passing* wanted*) Out*")
def _gradients(*lists: Sequence[Tensor] | None) -> list[Tensor]:
    recorder = _building("sampan_gradients")
    targets, seeds, sources, stops, passing, wanted = (
        list(map(recorder.value_of, each or ())) for each in lists
    )
    backward = BackwardPass(list(zip(targets, seeds, strict=True)), sources, stops, passing)
    record_pass(recorder, backward)
    for value in wanted:
        if value not in backward.grads:
            backward.grads[value] = recorder.value_of(ops.zeros_like(Variable(value)))
    return [Variable(backward.grads[value]) for value in wanted]


@defines("sampan_store(target value)")
def _store(target: Tensor, value: Tensor) -> tuple[()]:
    _building("sampan_store")
    overwrite(target, value)
    return ()


@defines("sampan_learning_rate(; value:d dtype:t)")
def _learning_rate(saved: float, dtype: str) -> Tensor:
    """Return the rate at the time of saving, unless the program is given an ``lr_scheduler``."""
    program = default_main_program()

    def read() -> float:
        scheduler: Any = getattr(program, "lr_scheduler", None)
        return saved if scheduler is None else float(scheduler())

    return read_host_scalar(HostScalar(read, as_dtype(dtype)))


define("sampan_stop_gradient(x)", lambda x: x.detach())
# The readers act on these: the ops that follow are in a phase, or one has no form for testing.
define("sampan_phase(; _phase:s)", tuple)
define("sampan_training_only(; _name:s)", tuple)
