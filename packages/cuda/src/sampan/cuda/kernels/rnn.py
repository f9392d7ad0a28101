"""Recurrent passes: a product and one kernel for each step, all launched by native code."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from sampan.core.dtypes import DType
from sampan.cuda import nvrtc
from sampan.cuda.backend import UP_TO_FLOAT32, kernel
from sampan.cuda.cublas import gemm
from sampan.cuda.elementwise import copy_each, dense
from sampan.cuda.kernels.reduction import reduce
from sampan.cuda.launcher import Launcher, divisor
from sampan.cuda.views import View


class _Cell:
    def __init__(
        self, go: Launcher, weight_hh: View, saved: View, lengths: View | None, kind: str
    ) -> None:
        self._go, (rows, self._size) = go, weight_hh.shape
        self._total = saved.shape[1] * self._size
        self._lengths = lengths and dense(go, lengths, DType.INT64)
        self._source = nvrtc.source(
            "rnn.cu",
            T=saved.dtype,
            kGates=rows // self._size,
            kSaved=saved.shape[2] // self._size,
            kIsRelu=kind == "RNN_RELU",
        )

    def launch(self, name: str, time: int, *arrays: Any) -> None:
        step = self._total, divisor(self._size), self._lengths, time
        self._go.launch_threads(self._source, name, self._total, step, *arrays)


def _h_and_c(states: Sequence[View]) -> list[View | None]:
    return [states[0], states[1] if len(states) > 1 else None]


@kernel(dtypes=UP_TO_FLOAT32)
def rnn(
    go: Launcher,
    x: View,
    weights: Sequence[View],
    lengths: View | None,
    states: Sequence[View],
    kind: str,
    reverse: bool,
    saves: bool,
) -> None:
    outputs, *last, saved = go.outputs
    weight_ih, weight_hh, bias_ih, bias_hh = (dense(go, each) for each in weights)
    (steps, batch, _), rows = x.shape, weight_hh.shape[0]
    from_input, from_hidden = (
        go.scratch(each, x.dtype) for each in ([steps, batch, rows], [batch, rows])
    )
    gemm(go, from_input, x, weight_ih.transposed(), bias_ih)
    cell, states = _Cell(go, weight_hh, saved, lengths, kind), [dense(go, each) for each in states]
    for time in range(steps)[:: -1 if reverse else 1]:
        gemm(go, from_hidden, states[0], weight_hh.transposed())
        inputs = from_input.select(time), from_hidden, bias_hh, *_h_and_c(states)
        results = outputs.select(time), *_h_and_c(last), saved.select(time if saves else 0)
        cell.launch("rnn_step", time, *inputs, *results)
        states = last


@kernel(dtypes=UP_TO_FLOAT32)
def rnn_grad(
    go: Launcher,
    x: View,
    weights: Sequence[View],
    lengths: View | None,
    states: Sequence[View],
    saved: View,
    grads: Sequence[View],
    kind: str,
    reverse: bool,
) -> None:
    of_input, of_weight, of_bias, *of_states = go.outputs
    weight_hh, saved, of_outputs = (
        dense(go, each, x.dtype) for each in (weights[1], saved, grads[0])
    )
    of_hidden = go.scratch(of_input.shape, x.dtype) if kind == "GRU" else of_input
    copy_each(go, list(zip(of_states, grads[1:], strict=True)))
    cell = _Cell(go, weight_hh, saved, lengths, kind)
    for time in range(x.shape[0])[:: 1 if reverse else -1]:
        inputs = of_outputs.select(time), saved.select(time), *_h_and_c(of_states)
        cell.launch("rnn_step_grad", time, *inputs, of_input.select(time), of_hidden.select(time))
        gemm(go, of_states[0], of_hidden.select(time), weight_hh, adds=True)
    rows, size = of_hidden.reshape(-1, weight_hh.shape[0]), weight_hh.shape[1]
    gemm(go, of_weight, rows.transposed(), saved.reshape(rows.shape[0], -1).narrow(1, 0, size))
    reduce(go, of_bias, rows, [0])
