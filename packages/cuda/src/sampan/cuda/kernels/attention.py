"""Attention: by cuDNN, or else as matrix products around one kernel.

Both drop the weights that the op's body would. So either gradient suits either forward pass, and so
do the mask's gradient and higher orders, which go through the body. With its own generator cuDNN
would drop others, so it is handed the choice as a tensor.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from sampan.core.dtypes import DType
from sampan.cuda import cudnn, nvrtc
from sampan.cuda.backend import HALVES, UP_TO_FLOAT32, kernel
from sampan.cuda.cublas import gemm
from sampan.cuda.elementwise import Pointer, apply, copy_each, dense, resident
from sampan.cuda.kernels.reduction import reduce
from sampan.cuda.launcher import Launcher, Scalar, divisor
from sampan.cuda.library import UnsupportedError, is_deterministic
from sampan.cuda.teams import form_teams
from sampan.cuda.views import WIDEST_ACCESS, View
from sampan.cuda.workspace import MOST_BYTES

_ALL = slice(None)
# The rest of the workspace is for the copies of the operands.
_SCORE_BYTES = MOST_BYTES * 7 // 8


class _Call(NamedTuple):
    query: View
    key: View
    value: View
    mask: View | None
    random_key: View | None
    scale: float
    is_causal: bool
    dropout_p: float

    @property
    def scores_shape(self) -> tuple[int, int, int, int]:
        batch, queries, heads, _ = self.query.shape
        return batch, heads, queries, self.key.shape[1]

    @property
    def threshold(self) -> int:
        return 0 if self.random_key is None else int(self.dropout_p * 2**24)

    @property
    def kept_scale(self) -> float:
        return 1.0 if self.random_key is None or self.dropout_p >= 1 else 1 / (1 - self.dropout_p)


def _heads_first(x: View) -> View:
    return x.permute(0, 2, 1, 3)


# By cuDNN


def _forward_graph(graph: Any, settings: tuple[Any, ...], *tensors: Any) -> Sequence[Any]:
    scale, is_causal, has_mask = settings
    bias, dropout = (tensors[3], tensors[4:]) if has_mask else (None, tensors[3:])
    options = {"attn_scale": scale, "use_causal_mask": is_causal, "dropout": dropout[:2] or None}
    return list(graph.sdpa(*tensors[:3], generate_stats=True, bias=bias, **options))


def _backward_graph(graph: Any, settings: tuple[Any, ...], *tensors: Any) -> Sequence[Any]:
    scale, is_causal, is_deterministic = settings
    options = {"attn_scale": scale, "use_causal_mask": is_causal, "dropout": tensors[6:] or None}
    return list(
        graph.sdpa_backward(*tensors[:6], use_deterministic_algorithm=is_deterministic, **options)
    )


def _for_cudnn(go: Launcher, *tensors: View) -> list[View]:
    """It reads the parts of a packed projection where they lie, if their rows are aligned."""

    def is_readable(x: View) -> bool:
        steps = [step * x.dtype.itemsize for step in x.strides[:-1]]
        is_aligned = math.gcd(x.alignment, *steps) == WIDEST_ACCESS
        return not x.is_on_host and x.strides[-1] == 1 and min(steps) > 0 and is_aligned

    return [
        _heads_first(x if is_readable(x) else dense(go, x, alignment=WIDEST_ACCESS))
        for x in tensors
    ]


def _require_whole_packs(call: _Call) -> None:
    dtype = call.query.dtype
    if call.key.shape[1] * dtype.itemsize % WIDEST_ACCESS:
        raise UnsupportedError("The rows of a mask for cuDNN must be aligned.")
    if math.prod(call.scores_shape) * dtype.itemsize > MOST_BYTES:
        raise UnsupportedError("The products take a few samples at a time, and so less memory.")


def _dropout_for_cudnn(go: Launcher, call: _Call) -> list[View]:
    """Return which weights are kept, the factor for those, and its inverse."""
    if call.random_key is None:
        return []
    _require_whole_packs(call)
    kept = go.workspace(call.scores_shape, call.query.dtype)
    factors = go.scratch([2, WIDEST_ACCESS // 4], DType.FLOAT32)
    apply(
        go,
        "attention_dropout",
        [(kept, "dropout_keeps(seed, index, threshold)")],
        f"if (index == 0) factors[0] = factor, factors[{factors.shape[1]}] = 1 / factor;",
        setup="const Word seed = seed_of(first, second);",
        first=call.random_key.select(0),
        second=call.random_key.select(1),
        threshold=np.int64(call.threshold),
        factor=np.float32(call.kept_scale),
        factors=Pointer(factors.laid_out([], [])),
    )
    return [kept, *(factors.select(at, 0).reshape(1, 1, 1, 1) for at in range(2))]


@kernel("attention", dtypes=HALVES)
def attention_by_cudnn(go: Launcher, *arguments: Any) -> None:
    call, (out, denominators) = _Call(*arguments), go.outputs
    inputs = _for_cudnn(go, *call[:3])
    if call.mask is not None:
        _require_whole_packs(call)
        shape = [*(1, 1, 1, 1, *call.mask.shape)[-4:-2], *call.scores_shape[2:]]
        inputs.append(dense(go, call.mask.broadcast_to(shape), alignment=WIDEST_ACCESS))
    settings = float(call.scale), bool(call.is_causal), call.mask is not None
    outputs = [_heads_first(out), denominators.reshape(*denominators.shape, 1)]
    cudnn.run(go, _forward_graph, settings, inputs + _dropout_for_cudnn(go, call)[:2], outputs)


@kernel("attention_grad", dtypes=UP_TO_FLOAT32)
def attention_grad_by_cudnn(go: Launcher, dy: View, *arguments: Any) -> None:
    call, (result, denominators) = _Call(*arguments[:5], *arguments[7:]), arguments[5:7]
    if call.mask is not None or not call.query.dtype.is_half or dy.dtype is not result.dtype:
        # It trusts the denominators, which rounding spoils in a row that a large mask hides wholly.
        raise UnsupportedError("cuDNN's gradient is for half precision with no mask.")
    statistics = dense(go, denominators, alignment=WIDEST_ACCESS).reshape(*denominators.shape, 1)
    # These two must have one layout.
    result, dy = (dense(go, x, alignment=WIDEST_ACCESS) for x in (result, dy))
    inputs = [*_for_cudnn(go, *call[:3], result, dy), statistics, *_dropout_for_cudnn(go, call)]
    settings = float(call.scale), bool(call.is_causal), is_deterministic()
    cudnn.run(go, _backward_graph, settings, inputs, list(map(_heads_first, go.outputs)))


# By matrix products


class _Products:
    """Works on as many samples at a time as have room for their scores."""

    def __init__(self, go: Launcher, call: _Call, arrays: int) -> None:
        self._go, self._call, dtype = go, call, call.query.dtype
        self._batch, *self._sample = call.scores_shape
        size = math.prod(self._sample) * (4 + arrays * dtype.itemsize)
        self._step = min(max(_SCORE_BYTES // size, 1), self._batch)
        shape = self._step, *self._sample
        self._rooms = [go.workspace(shape, each) for each in [DType.FLOAT32, *[dtype] * arrays]]
        self._mask = call.mask and resident(go, call.mask).broadcast_to(call.scores_shape)

    def room(self, like: View) -> View:
        """Return memory for ``like`` as [batch, the queries' heads, length, size]."""
        batch, length, _, size = like.shape
        return self._go.workspace([batch, self._sample[0], length, size], like.dtype)

    def per_head(self, *tensors: View) -> list[View]:
        rooms, pairs = list(map(self.room, tensors)), []
        for room, x in zip(rooms, tensors, strict=True):
            grouped = room.reshape(x.shape[0], x.shape[2], -1, *room.shape[2:])
            pairs.append((grouped, _heads_first(x).select(_ALL, _ALL, None)))
        copy_each(self._go, pairs)
        return rooms

    def store(self, targets: Sequence[View], rooms: Sequence[View]) -> None:
        """Undo `per_head` for results, whose shared heads add up."""
        pairs = []
        for target, room in zip(map(_heads_first, targets), rooms, strict=True):
            if room.shape != target.shape:
                grouped = room.reshape(*target.shape[:2], -1, *target.shape[2:])
                reduce(self._go, room := self._go.scratch(target.shape, room.dtype), grouped, [2])
            pairs.append((target, room))
        copy_each(self._go, pairs)

    def batches(self) -> Iterator[tuple[slice, list[View]]]:
        for start in range(0, self._batch, self._step):
            count = min(self._step, self._batch - start)
            yield slice(start, start + count), [x.narrow(0, 0, count) for x in self._rooms]

    def launch(self, name: str, batch: slice, scores: View, *arrays: View) -> None:
        call, mask = self._call, self._mask and self._mask.select(batch)
        key = [np.int64(0)] * 2 if call.random_key is None else map(call.random_key.select, (0, 1))
        attention = (
            (divisor(self._sample[1]), divisor(self._sample[0]), float(call.scale)),
            (bool(call.is_causal), mask, mask.strides if mask else (0, 0, 0, 0)),
            (*map(Scalar, key), call.threshold, batch.start * math.prod(self._sample)),
            call.kept_scale,
        )
        teams = form_teams([scores], [3])
        source = nvrtc.source("attention.cu", T=call.query.dtype, kPack=teams.pack)
        teams.launch(self._go, source, name, attention, scores, *arrays)


@kernel(dtypes=UP_TO_FLOAT32)
def attention(go: Launcher, *arguments: Any) -> None:
    call, (out, denominators) = _Call(*arguments), go.outputs
    products = _Products(go, call, 1)
    (query, key, value), result = products.per_head(*call[:3]), products.room(out)
    for batch, (scores, weights) in products.batches():
        gemm(go, scores, query.select(batch), key.select(batch).transposed())
        products.launch("attention_weights", batch, scores, weights, denominators.select(batch))
        gemm(go, result.select(batch), weights, value.select(batch))
    products.store([out], [result])


@kernel(dtypes=UP_TO_FLOAT32)
def attention_grad(go: Launcher, dy: View, *arguments: Any) -> None:
    call = _Call(*arguments[:5], *arguments[7:])
    if dy.dtype is not call.query.dtype:
        raise UnsupportedError("The body refuses it.")
    products = _Products(go, call, 2)
    inputs, grads = products.per_head(*call[:3], dy), list(map(products.room, go.outputs))
    for batch, (scores, weights, of_scores) in products.batches():
        query, key, value, dy, dquery, dkey, dvalue = (x.select(batch) for x in [*inputs, *grads])
        gemm(go, scores, query, key.transposed())
        gemm(go, of_scores, dy, value.transposed())
        products.launch("attention_weights_grad", batch, scores, weights, of_scores)
        gemm(go, dquery, of_scores, key)
        gemm(go, dkey, of_scores.transposed(), query)
        gemm(go, dvalue, weights.transposed(), dy)
    products.store(go.outputs, grads)
