"""Recurrence over sequences of different lengths, which a LoD marks off."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator, Sequence
from typing import Any

from paddle.fluid._adapting import Helper, builds, named, operator
from paddle.fluid.layers._static_rnn import StaticRNN
from sampan.core import Tensor, ops
from sampan.core.dtypes import DTypeLike
from sampan.core.ops.sizes import size_of
from sampan.inference.lod import lod_of, offsets_of, with_lod
from sampan.nn.functional import sequence, sequence_rnn
from sampan.nn.parameters import ParamAttrLike

__all__ = ["DynamicRNN", "dynamic_gru", "dynamic_lstm", "dynamic_lstmp"]


def _lstm(
    helper: Helper,
    x: Tensor,
    sizes: tuple[int, int | None],
    attrs: tuple[ParamAttrLike, ParamAttrLike],
    use_peepholes: bool,
    *settings: Any,
) -> tuple[Tensor, Tensor]:
    (gates, width), offsets = sizes, offsets_of(helper.kind, x)
    weight = helper.required_weight([width or gates // 4, gates], attrs[0])
    projection = helper.required_weight([gates // 4, width], attrs[0]) if width else None
    if (bias := helper.bias([1, gates // 4 * (7 if use_peepholes else 4)], attrs[1])) is None:
        raise ValueError(f"{helper.kind}: bias_attr is False, but a bias is needed.")
    with operator(helper.kind):
        peepholes = bias[0, gates:] if use_peepholes else None
        hidden, cell = sequence_rnn.sequence_lstm(
            x + bias[0, :gates], offsets, weight, peepholes, projection, *settings
        )
    # Paddle passes no gradient back through the cell that it returns, and models train so.
    return named((hidden, cell.detach()), helper.name)


@builds
def dynamic_lstm(
    input: Tensor,
    size: int,
    h_0: Tensor | None = None,
    c_0: Tensor | None = None,
    param_attr: ParamAttrLike = None,
    bias_attr: ParamAttrLike = None,
    use_peepholes: bool = True,
    is_reverse: bool = False,
    gate_activation: str = "sigmoid",
    cell_activation: str = "tanh",
    candidate_activation: str = "tanh",
    dtype: DTypeLike = "float32",
    name: str | None = None,
) -> tuple[Tensor, Tensor]:
    """Return an LSTM's output and cell at each row of ``input``, which holds ``size`` gates."""
    activations = gate_activation, cell_activation, candidate_activation, "identity"
    helper, attrs = Helper("lstm", name, dtype), (param_attr, bias_attr)
    settings = h_0, c_0, is_reverse, activations
    return _lstm(helper, input, (size, None), attrs, use_peepholes, *settings)


@builds
def dynamic_lstmp(
    input: Tensor,
    size: int,
    proj_size: int,
    param_attr: ParamAttrLike = None,
    bias_attr: ParamAttrLike = None,
    use_peepholes: bool = True,
    is_reverse: bool = False,
    gate_activation: str = "sigmoid",
    cell_activation: str = "tanh",
    candidate_activation: str = "tanh",
    proj_activation: str = "tanh",
    dtype: DTypeLike = "float32",
    name: str | None = None,
    h_0: Tensor | None = None,
    c_0: Tensor | None = None,
    cell_clip: float | None = None,
    proj_clip: float | None = None,
) -> tuple[Tensor, Tensor]:
    """Like `dynamic_lstm`, with the output projected to ``proj_size``."""
    activations = gate_activation, cell_activation, candidate_activation, proj_activation
    helper, attrs = Helper("lstmp", name, dtype), (param_attr, bias_attr)
    settings = h_0, c_0, is_reverse, activations, cell_clip, proj_clip
    return _lstm(helper, input, (size, proj_size), attrs, use_peepholes, *settings)


@builds
def dynamic_gru(
    input: Tensor,
    size: int,
    param_attr: ParamAttrLike = None,
    bias_attr: ParamAttrLike = None,
    is_reverse: bool = False,
    gate_activation: str = "sigmoid",
    candidate_activation: str = "tanh",
    h_0: Tensor | None = None,
    origin_mode: bool = False,
) -> Tensor:
    """Return a GRU's state at each row of ``input``, which holds ``3 * size`` gates."""
    offsets, helper = offsets_of("dynamic_gru", input), Helper("gru", None, input.dtype)
    weight = helper.required_weight([size, 3 * size], param_attr)
    bias, activations = (
        helper.bias([1, 3 * size], bias_attr),
        (gate_activation, candidate_activation),
    )
    with operator("gru"):
        x = input if bias is None else input + bias
        hidden = sequence_rnn.sequence_gru(
            x, offsets, weight, h_0, is_reverse, activations, origin_mode
        )
    return named(hidden, helper.name)


class DynamicRNN:
    """Runs the code in `block` for each row of its inputs' sequences.

    A step has a row for each sequence that has not ended, in their order.
    """

    def __init__(self, name: str | None = None) -> None:
        self._steps = StaticRNN()
        self._lod: list[Tensor] = []
        self._lengths: Tensor | None = None
        # In a step: the numbers of the sequences that go on, and each memory with all its rows.
        self._active: Tensor
        self._whole: dict[Tensor, Tensor] = {}

    @contextlib.contextmanager
    def block(self) -> Iterator[None]:
        """Return the context for the code of one step."""
        with self._steps.step():
            yield

    def _require_input(self, caller: str) -> Tensor:
        if self._lengths is None:
            raise ValueError(f"DynamicRNN: {caller} must come after step_input.")
        return self._lengths

    def step_input(self, x: Tensor, level: int = 0) -> Tensor:
        """Return the step's row of each sequence of ``x``."""
        if level != len(lod_of(x)) - 1:
            raise NotImplementedError(
                f"DynamicRNN: level is {level}, but only the innermost level of the input's "
                f"{len(lod_of(x))} can be stepped through."
            )
        is_first = self._lengths is None
        with self._steps._outside():
            self._lod = lod_of(x)
            padded, self._lengths = sequence.sequence_pad(x, self._lod[-1])
            steps = with_lod(ops.swapaxes(padded, 0, 1), [])
            if is_first:
                times = ops.arange(size_of(steps, 0)).unsqueeze(1)
                going = with_lod(times < self._lengths.reshape([1, -1]), [])
        if is_first:
            self._active = ops.nonzero(self._steps.step_input(going)).reshape([-1])
        return self._going_on(self._steps.step_input(steps))

    def _going_on(self, whole: Tensor) -> Tensor:
        return with_lod(ops.index_select(whole, self._active), [])

    def static_input(self, x: Tensor) -> Tensor:
        """Return the row or the sequence of ``x`` for each sequence that has not ended."""
        self._require_input("static_input")
        if not lod_of(x):
            return self._going_on(x)
        with self._steps._outside():
            padded, lengths = sequence.sequence_pad(x, lod_of(x)[-1])
        rows, offsets = sequence.sequence_unpad(self._going_on(padded), self._going_on(lengths))
        return with_lod(rows, [offsets])

    def memory(
        self,
        init: Tensor | None = None,
        shape: Sequence[int] | None = None,
        value: float = 0.0,
        need_reorder: bool = False,
        dtype: DTypeLike = "float32",
    ) -> Tensor:
        """Return what the previous step gave `update_memory`, and at first ``init`` or ``value``.

        ``need_reorder`` is a hint, as the sequences are never sorted.
        """
        lengths = self._require_input("memory")
        if init is None:
            with self._steps._outside():
                init = ops.full([size_of(lengths, 0), *(shape or ())], value, dtype)
        whole = self._steps.memory(init)
        self._whole[part := self._going_on(whole)] = whole
        return part

    def update_memory(self, ex_mem: Tensor, new_mem: Tensor) -> None:
        """Hand ``new_mem`` to the next step as ``ex_mem``."""
        if (whole := self._whole.get(ex_mem)) is None:
            raise ValueError(f"DynamicRNN: {ex_mem.name} did not come from memory.")
        self._steps.update_memory(whole, with_lod(ops.scatter(whole, self._active, new_mem), []))

    def output(self, *outputs: Tensor) -> None:
        """Collect each of ``outputs`` from every step."""
        count = size_of(self._require_input("output"), 0)
        for each in outputs:
            shape = [count, *(size_of(each, axis) for axis in range(1, each.ndim))]
            whole = ops.scatter(ops.zeros(shape, each.dtype), self._active, each)
            self._steps.output(with_lod(whole, []))

    def __call__(self) -> Any:
        """Return what was collected, with the LoD of the input: one tensor, or a list."""
        stacked, lengths = self._steps(), self._require_input("the result")
        results = [
            with_lod(sequence.sequence_unpad(ops.swapaxes(each, 0, 1), lengths)[0], self._lod)
            for each in (stacked if isinstance(stacked, list) else [stacked])
        ]
        return results[0] if len(results) == 1 else results
