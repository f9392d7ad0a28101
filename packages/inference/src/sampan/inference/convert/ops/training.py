"""What only training programs hold: metrics, initializers, and Sampan's own training ops.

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
from sampan.inference.convert.schema import (
    BOOL,
    DTYPE,
    FLOAT32,
    FLOAT64,
    INT32_LIST,
    STRING,
    Attr,
    Input,
    Output,
    import_op,
    imports,
)
from sampan.static.backward import record_pass
from sampan.static.ir.builder import current_builder
from sampan.static.ir.variable import Variable
from sampan.static.operators import BackwardPass
from sampan.static.program import default_main_program
from sampan.static.static_mode import ProgramBuilder


@imports(
    "accuracy",
    inputs=[Input("x", legacy="Out", unused=True), "indices", "label"],
    outputs=["Accuracy", "Correct", "Total"],
)
def _import_accuracy(indices: Tensor, label: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    hits = (indices == label.reshape([-1, 1])).any(1)
    return (
        hits.astype("float32").mean(),
        hits.sum().astype("int32"),
        ops.numel(hits).astype("int32"),
    )


import_op(
    "truncated_gaussian_random",
    truncated_normal,
    attrs=[
        Attr("shape", INT32_LIST),
        Attr("mean", FLOAT32, 0.0),
        Attr("std", FLOAT32, 1.0),
        Attr("a", FLOAT32, -2.0),
        Attr("b", FLOAT32, 2.0),
        Attr("dtype", DTYPE, "float32"),
    ],
)


@imports(
    "coalesce_tensor",
    inputs=[Input("input", is_list=True)],
    attrs=[Attr("copy_data", BOOL, False)],
    outputs=[Output("Output", is_list=True), "FusedOutput"],
)
def _import_coalesce_tensor(parts: list[Tensor], copies: bool) -> tuple[list[Tensor], Tensor]:
    """A recurrent layer joins its weights for cuDNN, and goes on using the parts."""
    if not copies:
        raise ValueError("tensors that share one block of memory are not offered.")
    return parts, ops.concat([each.flatten() for each in parts])


def _program_builder(op: str) -> ProgramBuilder:
    if not isinstance(builder := current_builder(), ProgramBuilder):
        raise ValueError(f"{op} belongs to a training program. Open that with paddle.load.")
    return builder


@imports(
    "sampan_gradients",
    inputs=[
        Input("targets", is_list=True),
        Input("seeds", is_list=True),
        Input("sources", is_list=True),
        Input("stops", is_list=True),
        Input("passing", is_list=True),
        Input("wanted", is_list=True),
    ],
    outputs=[Output("Out", is_list=True)],
)
def _import_sampan_gradients(*lists: Sequence[Tensor] | None) -> list[Tensor]:
    builder = _program_builder("sampan_gradients")
    targets, seeds, sources, stops, passing, wanted = (
        list(map(builder.value_of, each or ())) for each in lists
    )
    backward = BackwardPass(list(zip(targets, seeds, strict=True)), sources, stops, passing)
    record_pass(builder, backward)
    for value in wanted:
        if value not in backward.grads:
            backward.grads[value] = builder.value_of(ops.zeros_like(Variable(value)))
    return [Variable(backward.grads[value]) for value in wanted]


@imports("sampan_store", inputs=["target", "value"])
def _import_sampan_store(target: Tensor, value: Tensor) -> tuple[()]:
    _program_builder("sampan_store")
    overwrite(target, value)
    return ()


@imports("sampan_learning_rate", attrs=[Attr("value", FLOAT64), Attr("dtype", DTYPE)])
def _import_sampan_learning_rate(saved: float, dtype: str) -> Tensor:
    """Return the rate at the time of saving, unless the program is given an ``lr_scheduler``."""
    program = default_main_program()

    def read() -> float:
        scheduler: Any = getattr(program, "lr_scheduler", None)
        return saved if scheduler is None else float(scheduler())

    return read_host_scalar(HostScalar(read, as_dtype(dtype)))


import_op("sampan_stop_gradient", lambda x: x.detach(), inputs=["x"])
# The readers act on these: the ops that follow are in a phase, or one has no form for testing.
import_op("sampan_phase", tuple, attrs=[Attr("phase", STRING, unused=True)])
import_op("sampan_training_only", tuple, attrs=[Attr("name", STRING, unused=True)])
