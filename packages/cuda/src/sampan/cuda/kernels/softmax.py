"""Softmax and cross-entropy."""

from __future__ import annotations

from sampan.core.dtypes import DType
from sampan.cuda import nvrtc
from sampan.cuda.backend import UP_TO_FLOAT32, kernel
from sampan.cuda.elementwise import dense
from sampan.cuda.launcher import Launcher
from sampan.cuda.library import UnsupportedError
from sampan.cuda.teams import form_teams
from sampan.cuda.views import View


def _along(go: Launcher, name: str, inputs: list[View], axis: int, takes_log: bool) -> None:
    (y,) = go.outputs
    arrays = [*(dense(go, x.broadcast_to(y.shape), y.dtype) for x in inputs), y]
    teams = form_teams(arrays, [axis % y.ndim] if y.ndim else [])
    teams.launch(
        go, nvrtc.source("softmax.cu", T=y.dtype, kPack=teams.pack), name, *arrays, takes_log
    )


@kernel(dtypes=UP_TO_FLOAT32)
def softmax(go: Launcher, x: View, axis: int) -> None:
    _along(go, "softmax", [x], axis, False)


@kernel(dtypes=UP_TO_FLOAT32)
def log_softmax(go: Launcher, x: View, axis: int) -> None:
    _along(go, "softmax", [x], axis, True)


@kernel(dtypes=UP_TO_FLOAT32)
def softmax_grad(go: Launcher, dy: View, y: View, axis: int) -> None:
    _along(go, "softmax_grad", [dy, y], axis, False)


@kernel(dtypes=UP_TO_FLOAT32)
def log_softmax_grad(go: Launcher, dy: View, y: View, axis: int) -> None:
    _along(go, "softmax_grad", [dy, y], axis, True)


def _labels(go: Launcher, label: View) -> View:
    if label.dtype.is_differentiable:
        raise UnsupportedError("The body checks that such labels are whole.")
    return dense(go, label, DType.INT64).reshape(-1)


def _mean(go: Launcher, source: str, terms: View | None, labels: View, *rest: object) -> None:
    teams = form_teams([labels], [0], may_pack=False)
    teams.launch(go, source, "mean_over_labels", terms, labels, *rest)


@kernel(dtypes=UP_TO_FLOAT32)
def cross_entropy(go: Launcher, logits: View, label: View, ignored: int, mean: bool) -> None:
    (losses, totals), labels, x = go.outputs, _labels(go, label), dense(go, logits)
    teams = form_teams([x], [x.ndim - 1])
    source = nvrtc.source("softmax.cu", T=x.dtype, kPack=teams.pack)
    terms = go.scratch(labels.shape, DType.FLOAT32) if mean else None
    results = None if mean else losses, terms, totals
    teams.launch(go, source, "cross_entropy", x, labels, *results, ignored, go.faults)
    if mean:
        _mean(go, source, terms, labels, losses, None, ignored)


@kernel(dtypes=UP_TO_FLOAT32)
def cross_entropy_grad(
    go: Launcher, dy: View, logits: View, label: View, totals: View, ignored: int, mean: bool
) -> None:
    (dx,), labels, x = go.outputs, _labels(go, label), dense(go, logits)
    teams = form_teams([x, dx], [x.ndim - 1])
    source = nvrtc.source("softmax.cu", T=x.dtype, kPack=teams.pack)
    share = go.scratch([], DType.FLOAT32) if mean else None
    if mean:
        _mean(go, source, None, labels, None, share, ignored)
    dy = dense(go, dy if mean else dy.broadcast_to(label.shape), DType.FLOAT32)
    arrays = dy, share, x, labels, dense(go, totals, DType.FLOAT32), dx
    teams.launch(go, source, "cross_entropy_grad", *arrays, ignored)
