"""The frozen table of Sampan's own ops that a file may hold.

Users' files depend on each row's name, and on the names, order, types and semantics of its
arguments, so a row never changes or goes. If its op changes in any of those ways, give the row a
function that adapts the old arguments, and add a row under a new name for the op. Each row has a
saved model in ``tests/inference/saved``.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

from sampan.core import Tensor, fft, ops
from sampan.core.linalg import decomposition, eigen, functions
from sampan.core.linalg.solve import cofactors_op, det, inv, slogdet, solve_op
from sampan.core.ops import (
    copy,
    creation,
    gather_scatter,
    indexing,
    random,
    reduction,
    scan,
    special,
    statistics,
    strided,
)
from sampan.core.ops import special as gamma
from sampan.core.ops.binary import exponent_op, nextafter_op
from sampan.core.ops.complex import imag_op
from sampan.core.ops.nn.embedding import occurrences_op
from sampan.core.ops.norms import singular_values_grad_op, singular_values_op
from sampan.core.ops.statistics import median_op
from sampan.inference.convert.stored.types import (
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
from sampan.nn.functional import crf, rnn, sequence_rnn
from sampan.nn.functional import sequence as sequences
from sampan.nn.functional.detection import boxes, roi_ops
from sampan.nn.functional.sequence_metrics import chunk_eval, edit_distance
from sampan.nn.ops import interpolate, loss, segment
from sampan.static.control_flow import tensor_array


class StoredOp(NamedTuple):
    """``function`` takes the arguments by name."""

    name: str
    function: Callable[..., Any]
    parameters: dict[str, StoredType]


STORED_OPS: dict[str, StoredOp] = {}


def _row(name: str, function: Callable[..., Any], tensors: str = "", /, **rest: StoredType) -> None:
    STORED_OPS[name] = StoredOp(name, function, dict.fromkeys(tensors.split(), TENSOR) | rest)


def _orthonormalize(x: Tensor) -> Tensor:
    q, r = decomposition.qr_op(x, "reduced")
    return q * ops.diagonal(r).sign()


_row("angle", ops.angle, "x")
_row("bessel", special.bessel_op, "x", order=choice(0, 1), scaled=BOOL)
_row("bitwise_left_shift", ops.bitwise_left_shift, "x y", is_arithmetic=BOOL)
_row("bitwise_right_shift", ops.bitwise_right_shift, "x y", is_arithmetic=BOOL)
_row("complex", ops.complex, "real imag")
_row("copysign", ops.copysign, "x y")
_row("exponent", exponent_op, "x")
_row("gcd", ops.gcd, "x y")
_row("hypot", ops.hypot, "x y")
_row("imag", imag_op, "x")
_row("incomplete_gamma", gamma.incomplete_gamma_op, "x y", lower=BOOL)
_row("lgamma", gamma.lgamma, "x")
_row("nextafter", nextafter_op, "x y")
_row("polygamma", gamma.polygamma_op, "x", n=integer(0, 170))
_row("signbit", ops.signbit, "x")

_row("bincount", statistics.bincount_op, "x", weights=MAYBE, minlength=COUNT)
_row("commonest", statistics.mode_index_op, "x")
_row("isin", statistics.isin_op, "x among")
_row("logcumsumexp", scan.logcumsumexp_op, "x", axis=AXIS)
_row("logsumexp", reduction.logsumexp_op, "x", axes=sequence(AXIS), keepdim=BOOL)
_row("median", median_op, "x", axis=AXIS)
_row("occurrences", occurrences_op, "x")
_row("records", scan.cumulative_index_op, "x", axis=AXIS, largest=BOOL)

_row(
    "array_unjoin",
    tensor_array.array_unjoin_op,
    "x table",
    shape=sequence(INT),
    axis=AXIS,
    stack=BOOL,
)
_row("diagonal_grad", creation.diagonal_grad_op, "part like", offset=INT, axis1=COUNT, axis2=COUNT)
_row("move", copy.move, "x", device=TEXT)
_row(
    "reduce_at",
    gather_scatter.reduce_at_op,
    "x",
    indices=TENSORS,
    value=TENSOR,
    ufunc=choice("multiply", "maximum", "minimum"),
)
_row("reinterpret", strided.reinterpret_op, "x", own=DTYPE, dtype=DTYPE)
_row("take_last", indexing.take_last_op, "x", indices=TENSORS, axes=sequence(AXIS))
_row("tril", creation.tril_op, "x", diagonal=INT)
_row("triu", creation.triu_op, "x", diagonal=INT)

_row("cholesky", decomposition.cholesky_op, "x")
_row("cofactors", cofactors_op, "x")
_row("det", det, "x")
_row("eig", eigen.eig_op, "x")
_row("eigh", eigen.eigh_op, "x")
_row(
    "fourier",
    fft.fourier_op,
    "x",
    axis=AXIS,
    inverse=BOOL,
    norm=choice("backward", "ortho", "forward"),
)
_row("inv", inv, "x")
_row("lu", decomposition.lu_op, "x", pivot=BOOL)
_row("matrix_exp", functions.matrix_exp, "x")
_row("orthonormalize", _orthonormalize, "x")
_row("permutation", decomposition.permutation_op, "pivots", size=COUNT)
_row("pinv", eigen.pinv_op, "x rcond")
_row("qr", decomposition.qr_op, "x", mode=choice("reduced", "complete"))
_row("singular_values", singular_values_op, "x")
_row("singular_values_grad", singular_values_grad_op, "x weights")
_row("slogdet", slogdet, "x")
_row("solve", solve_op, "x y")
_row("svd", eigen.svd_op, "x", full=BOOL)

_row("bipartite_match", boxes.bipartite_match, "distances offsets", threshold=optional(FLOAT))
_row(
    "interpolate_grad",
    interpolate.interpolate_grad_op,
    "dy like",
    sizes=sequence(SIZE),
    scales=sequence(FLOAT),
    mode=choice("nearest", "linear", "cubic"),
    alignment=choice("corners", "centers", "origin"),
)
_row("place_class", loss.place_class, "x label like", ignore_index=INT)
_row(
    "recur",
    rnn.run_rnn,
    "x",
    states=TENSORS,
    weights=TENSORS,
    lengths=MAYBE,
    kind=choice("LSTM", "GRU", "RNN_TANH", "RNN_RELU"),
    reverse=BOOL,
)
_row(
    "roi_align_grad",
    roi_ops.roi_align_grad_op,
    "dy like boxes offsets",
    scale=FLOAT,
    samples=INT,
    aligned=BOOL,
)
_row("roi_argmax", roi_ops.roi_argmax, "x boxes offsets", size=sequence(SIZE, 2), scale=FLOAT)

_row("reshaped_offsets", sequences.reshaped_offsets_op, "offsets like", width=SIZE)
_row("row_owners", segment.row_owners, "offsets", like=MAYBE)
_row("row_spans", segment.row_spans, "starts lengths", limits=MAYBE)
_row("sequence_argmax", sequences.sequence_argmax_op, "x offsets")
_row("sequence_grid", sequences.sequence_grid_op, "offsets like", maxlen=optional(COUNT))
_row("sequence_lengths", segment.sequence_lengths, "offsets", like=MAYBE)
_row("sequence_repeats", sequences.sequence_repeats_op, "reference like")
_row("sequence_sum", sequences.sequence_sum, "x offsets")
_row("time_steps", segment.time_steps, "offsets like", reverse=BOOL)
_row("window_rows", sequences.window_rows_op, "offsets like", start=INT, size=COUNT)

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
_row("sequence_gru", sequence_rnn.sequence_gru, "x offsets", **_GRU)
_row("sequence_gru_grad", sequence_rnn.sequence_gru_grad_op, "grad hidden offsets x", **_GRU)
_row("sequence_lstm", sequence_rnn.sequence_lstm, "x offsets", **_LSTM)
_row(
    "sequence_lstm_grad",
    sequence_rnn.sequence_lstm_grad_op,
    grads=TENSORS,
    outputs=TENSORS,
    offsets=TENSOR,
    x=TENSOR,
    **_LSTM,
)

_row(
    "chunk_eval",
    chunk_eval,
    "guess label offsets",
    scheme=choice("IOB", "IOE", "IOBES", "plain"),
    types=COUNT,
    excluded=sequence(INT),
)
_row("crf_decode", crf.crf_decode, "emission offsets transition")
_row("crf_forward", crf.crf_forward_op, "emission offsets transition")
_row("crf_forward_grad", crf.crf_forward_grad_op, "grad totals emission offsets transition")
_row("crf_tags", crf.crf_tags_op, "label like")
_row("edit_distance", edit_distance, "x offsets y y_offsets", normalized=BOOL)
_row("viterbi", crf.viterbi, "potentials transitions lengths", has_ends=BOOL)

_row("binomial", random.binomial_op, key=KEY, count=TENSOR, prob=TENSOR)
_row("multinomial", random.multinomial_op, key=KEY, x=TENSOR, count=COUNT, replacement=BOOL)
_row("randint", random.randint_op, key=KEY, like=TENSOR, low=INT, last=INT, dtype=DTYPE)
_row("randperm", random.randperm_op, key=KEY, n=COUNT, dtype=DTYPE)
_row("standard_gamma", random.standard_gamma_op, key=KEY, x=TENSOR)
_row(
    "truncated_normal",
    random.truncated_normal_op,
    key=KEY,
    like=TENSOR,
    **dict.fromkeys(["mean", "std", "low", "high"], FLOAT),
    dtype=DTYPE,
)
