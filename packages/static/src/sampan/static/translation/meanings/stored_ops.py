"""The frozen table of Sampan's own ops that a file may hold.

Users' files depend on each row's name, and on the names, order, types and meaning of its arguments,
so a row never changes or goes. If its op changes in any of those ways, give the row a function that
adapts the old arguments, and add a row under a new name for the op. Each row has a saved model in
``tests/paddle/saved``.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

from sampan.core import Tensor, fft, ops
from sampan.core.linalg import factors, functions, solving, spectra
from sampan.core.ops import (
    boxes,
    cells,
    complex_numbers,
    copying,
    counting,
    cutting,
    diagonals,
    gamma,
    histograms,
    indexing,
    interpolation,
    losses,
    norms,
    numbers,
    offsets,
    quantiles,
    recurrences,
    reduction,
    regions,
    sampling,
    scans,
    scattering,
    searching,
    sequences,
    special,
    tagging,
    variates,
)
from sampan.core.ops.embedding import _occurrences
from sampan.static.control import arrays
from sampan.static.translation.meanings.stored_types import (
    AXIS,
    BOOL,
    COUNT,
    DTYPE,
    FLOAT,
    INT,
    KEY,
    MAYBE,
    SIZE,
    TENSOR,
    TENSORS,
    TEXT,
    StoredType,
    choice,
    integer,
    optional,
    sequence,
)


class StoredOp(NamedTuple):
    """``function`` takes the arguments by name."""

    name: str
    function: Callable[..., Any]
    parameters: dict[str, StoredType]


STORED_OPS: dict[str, StoredOp] = {}


def _row(name: str, function: Callable[..., Any], tensors: str = "", /, **rest: StoredType) -> None:
    STORED_OPS[name] = StoredOp(name, function, dict.fromkeys(tensors.split(), TENSOR) | rest)


def _orthonormalize(x: Tensor) -> Tensor:
    q, r = factors._qr(x, "reduced")
    return q * ops.diagonal(r).sign()


_row("angle", ops.angle, "x")
_row("bessel", special._bessel, "x", order=choice(0, 1), scaled=BOOL)
_row("bitwise_left_shift", ops.bitwise_left_shift, "x y", is_arithmetic=BOOL)
_row("bitwise_right_shift", ops.bitwise_right_shift, "x y", is_arithmetic=BOOL)
_row("complex", ops.complex, "real imag")
_row("copysign", ops.copysign, "x y")
_row("exponent", numbers._exponent, "x")
_row("gcd", ops.gcd, "x y")
_row("hypot", ops.hypot, "x y")
_row("imag", complex_numbers._imag, "x")
_row("incomplete_gamma", gamma._incomplete_gamma, "x y", lower=BOOL)
_row("lgamma", gamma.lgamma, "x")
_row("nextafter", numbers._nextafter, "x y")
_row("polygamma", gamma._polygamma, "x", n=integer(0, 170))
_row("signbit", ops.signbit, "x")

_row("bincount", counting._bincount, "x", weights=MAYBE, minlength=COUNT)
_row("commonest", quantiles._commonest, "x")
_row("isin", histograms._isin, "x among")
_row("logcumsumexp", scans._logcumsumexp, "x", axis=AXIS)
_row("logsumexp", reduction._logsumexp, "x", axes=sequence(AXIS), keepdim=BOOL)
_row("median", searching._median, "x", axis=AXIS)
_row("occurrences", _occurrences, "x")
_row("records", scans._records, "x", axis=AXIS, largest=BOOL)

_row("array_unjoin", arrays._array_unjoin, "x table", shape=sequence(INT), axis=AXIS, stack=BOOL)
_row("diagonal_grad", diagonals._diagonal_grad, "part like", offset=INT, axis1=COUNT, axis2=COUNT)
_row("move", copying.move, "x", device=TEXT)
_row(
    "reduce_at",
    scattering._reduce_at,
    "x",
    indices=TENSORS,
    value=TENSOR,
    ufunc=choice("multiply", "maximum", "minimum"),
)
_row("reinterpret", cutting._reinterpret, "x", own=DTYPE, dtype=DTYPE)
_row("take_last", indexing._take_last, "x", indices=TENSORS, axes=sequence(AXIS))
_row("tril", diagonals._tril, "x", diagonal=INT)
_row("triu", diagonals._triu, "x", diagonal=INT)

_row("cholesky", factors._cholesky, "x")
_row("cofactors", solving._cofactors, "x")
_row("det", solving.det, "x")
_row("eig", spectra._eig, "x")
_row("eigh", spectra._eigh, "x")
_row(
    "fourier",
    fft._fourier,
    "x",
    axis=AXIS,
    inverse=BOOL,
    norm=choice("backward", "ortho", "forward"),
)
_row("inv", solving.inv, "x")
_row("lu", factors._lu, "x", pivot=BOOL)
_row("matrix_exp", functions.matrix_exp, "x")
_row("orthonormalize", _orthonormalize, "x")
_row("permutation", factors._permutation, "pivots", size=COUNT)
_row("pinv", spectra._pinv, "x rcond")
_row("qr", factors._qr, "x", mode=choice("reduced", "complete"))
_row("singular_values", norms._singular_values, "x")
_row("singular_values_grad", norms._singular_values_grad, "x weights")
_row("slogdet", solving.slogdet, "x")
_row("solve", solving._solve, "x y")
_row("svd", spectra._svd, "x", full=BOOL)

_row("bipartite_match", boxes.bipartite_match, "distances offsets", threshold=optional(FLOAT))
_row(
    "interpolate_grad",
    interpolation._interpolate_grad,
    "dy like",
    sizes=sequence(SIZE),
    scales=sequence(FLOAT),
    mode=choice("nearest", "linear", "cubic"),
    alignment=choice("corners", "centers", "origin"),
)
_row("place_class", losses.place_class, "x label like", ignore_index=INT)
_row(
    "recur",
    cells.recur,
    "x",
    states=TENSORS,
    weights=TENSORS,
    lengths=MAYBE,
    kind=choice("LSTM", "GRU", "RNN_TANH", "RNN_RELU"),
    reverse=BOOL,
)
_row(
    "roi_align_grad",
    regions._roi_align_grad,
    "dy like boxes offsets",
    scale=FLOAT,
    samples=INT,
    aligned=BOOL,
)
_row("roi_argmax", regions.roi_argmax, "x boxes offsets", size=sequence(SIZE, 2), scale=FLOAT)

_row("reshaped_offsets", sequences._reshaped_offsets, "offsets like", width=SIZE)
_row("row_owners", offsets.row_owners, "offsets", like=MAYBE)
_row("row_spans", offsets.row_spans, "starts lengths", limits=MAYBE)
_row("sequence_argmax", sequences._sequence_argmax, "x offsets")
_row("sequence_grid", sequences._sequence_grid, "offsets like", maxlen=optional(COUNT))
_row("sequence_lengths", offsets.sequence_lengths, "offsets", like=MAYBE)
_row("sequence_repeats", sequences._sequence_repeats, "reference like")
_row("sequence_sum", sequences.sequence_sum, "x offsets")
_row("time_steps", offsets.time_steps, "offsets like", reverse=BOOL)
_row("window_rows", sequences._window_rows, "offsets like", start=INT, size=COUNT)

_ACTIVATION = choice("sigmoid", "tanh", "relu", "identity")
_LSTM = {
    "weight": TENSOR,
    **dict.fromkeys(["peepholes", "projection", "h_0", "c_0"], MAYBE),
    "reverse": BOOL,
    "activations": sequence(_ACTIVATION),
    **dict.fromkeys(["cell_clip", "projection_clip"], optional(FLOAT)),
}
_GRU = {
    "weight": TENSOR,
    "h_0": MAYBE,
    "reverse": BOOL,
    "activations": sequence(_ACTIVATION, 2),
    "keeps_by_update": BOOL,
}
_row("sequence_gru", recurrences.sequence_gru, "x offsets", **_GRU)
_row("sequence_gru_grad", recurrences._sequence_gru_grad, "grad hidden offsets x", **_GRU)
_row("sequence_lstm", recurrences.sequence_lstm, "x offsets", **_LSTM)
_row(
    "sequence_lstm_grad",
    recurrences._sequence_lstm_grad,
    grads=TENSORS,
    outputs=TENSORS,
    offsets=TENSOR,
    x=TENSOR,
    **_LSTM,
)

_row(
    "chunk_eval",
    tagging.chunk_eval,
    "guess label offsets",
    scheme=choice("IOB", "IOE", "IOBES", "plain"),
    types=COUNT,
    excluded=sequence(INT),
)
_row("crf_decode", tagging.crf_decode, "emission offsets transition")
_row("crf_forward", tagging._crf_forward, "emission offsets transition")
_row("crf_forward_grad", tagging._crf_forward_grad, "grad totals emission offsets transition")
_row("crf_tags", tagging._crf_tags, "label like")
_row("edit_distance", tagging.edit_distance, "x offsets y y_offsets", normalized=BOOL)
_row("viterbi", tagging.viterbi, "potentials transitions lengths", has_ends=BOOL)

_row("binomial", variates._binomial, key=KEY, count=TENSOR, prob=TENSOR)
_row("multinomial", sampling._multinomial, key=KEY, x=TENSOR, count=COUNT, replacement=BOOL)
_row("randint", sampling._randint, key=KEY, like=TENSOR, low=INT, last=INT, dtype=DTYPE)
_row("randperm", sampling._randperm, key=KEY, n=COUNT, dtype=DTYPE)
_row("standard_gamma", variates._standard_gamma, key=KEY, x=TENSOR)
_row(
    "truncated_normal",
    sampling._truncated_normal,
    key=KEY,
    like=TENSOR,
    **dict.fromkeys(["mean", "std", "low", "high"], FLOAT),
    dtype=DTYPE,
)
