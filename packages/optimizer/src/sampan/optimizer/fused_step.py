"""The fused step, which updates together all the parameters that have the same settings."""

from __future__ import annotations

import collections
from collections.abc import Sequence
from typing import Any, NamedTuple

from sampan.core import DType, Tensor, no_grad
from sampan.core.backends.base import HOST
from sampan.core.dispatch.modes import current_mode
from sampan.core.ops.copy import overwrite
from sampan.core.ops.nn.embedding import embedding
from sampan.core.ops.selected_rows import Rows, has_rows, overwrite_rows, rows_of, to_dense
from sampan.optimizer._checkpoint import MASTER, State
from sampan.optimizer.clip import Pair
from sampan.optimizer.param_groups import Group
from sampan.optimizer.regularizer import L2Decay, WeightDecayRegularizer
from sampan.optimizer.state import StateMixin, compute_dtype


def append_gradient_clip_ops(param_grads: Sequence[Pair]) -> list[Pair]:
    """Clip each gradient with its parameter's own ``gradient_clip_attr``, if any."""
    by_clip: dict[Any, list[Pair]] = collections.defaultdict(list)
    for pair in param_grads:
        by_clip[getattr(pair[0], "gradient_clip_attr", None)].append(pair)
    clipped = {clip: iter(clip(own) if clip else own) for clip, own in by_clip.items()}
    return [next(clipped[getattr(param, "gradient_clip_attr", None)]) for param, _ in param_grads]


class Batch(NamedTuple):
    """Parameters of one dtype that are updated alike, with the coefficients that they share."""

    params: Sequence[Tensor]
    grads: Sequence[Tensor]
    states: Sequence[State]
    rate: Tensor
    l2: float
    decay: float | Tensor
    # Whether the gradient came as rows. Such a batch has one parameter.
    is_sparse: bool = False
    # The parameters in half precision, if `params` are master weights and the rule writes both.
    copies: Sequence[Tensor] = ()

    def slot(self, name: str) -> list[Tensor]:
        """Return each parameter's state of that name."""
        return [state[name] for state in self.states]


def plain_l2(regularizer: WeightDecayRegularizer | None) -> float | None:
    """Return the coefficient of a penalty that an update can fold in, or None for any other."""
    if regularizer is None:
        return 0.0
    if isinstance(regularizer, L2Decay) and type(regularizer).__call__ is L2Decay.__call__:
        return regularizer._coeff
    return None


def add_regularization(param: Tensor, grad: Tensor, regularizer: WeightDecayRegularizer) -> Tensor:
    """Return ``grad`` plus the gradient of the penalty, which reaches every row."""
    with no_grad():
        return to_dense(grad) + regularizer(param, grad, getattr(param, "block", None))


def lr_multiplier(param: Tensor) -> float:
    """Return what a parameter multiplies the learning rate by."""
    own = getattr(param, "optimize_attr", None)
    return own.get("learning_rate", 1.0) if own else 1.0


class FusedStepMixin(StateMixin):
    """Applies a rule, which subclasses give as `_slots` and `_update`."""

    def _update(self, batch: Batch, group: Group) -> None:
        """Run the update op. Being one call, an interrupt never parts a weight from its state."""
        raise NotImplementedError(
            f"{type(self).__name__} must define _append_optimize_op, or else step."
        )

    def _updates_rows(self, group: Group) -> bool:
        """Return whether the rule leaves alone the rows that a sparse gradient lacks."""
        return False

    def _takes_half(self, group: Group) -> bool:
        """Return whether `_update` takes half precision as it is stored, and writes ``copies``."""
        return False

    def _lr_ratio_of(self, param: Tensor, group: Group) -> float:
        """Return what the rule itself multiplies a parameter's learning rate by."""
        return 1.0

    def _decay(self, param: Tensor, group: Group) -> float | Tensor:
        """Return the weight decay that bypasses the gradient."""
        return 0.0

    def _shared_regularizer(self, group: Group) -> WeightDecayRegularizer | None:
        """Return the penalty on the parameters of ``group`` that have none of their own."""
        return self.regularization

    def _clipped(self, pairs: list[Pair], group: Group) -> list[Pair]:
        clip = group.get("grad_clip", self._grad_clip)
        if clip is None:
            # Only a program's parameters, which have no values, can have clips of their own.
            is_eager = not pairs or pairs[0][0]._is_initialized()
            return pairs if is_eager else append_gradient_clip_ops(pairs)
        return [pair for pair in clip(pairs) if pair[1] is not None]

    def _step_fused(self, pairs: list[Pair], group: Group) -> None:
        batches: dict[tuple[Any, ...], list[tuple[Tensor, Tensor, State]]] = {}
        known, shared = self._states, self._shared_regularizer(group)
        shared_l2, ratio, decay = plain_l2(shared), self._lr_ratio_of, self._decay
        # This loop is most of the cost of a small model's step, so it skips the calls that it can.
        has_ratio = type(self)._lr_ratio_of is not FusedStepMixin._lr_ratio_of
        has_decay = type(self)._decay is not FusedStepMixin._decay
        for param, grad in self._clipped(pairs, group):
            own = getattr(param, "regularizer", None)
            l2 = shared_l2 if own is None else plain_l2(own)
            if l2 is None:
                grad, l2 = add_regularization(param, grad, own or shared), 0.0  # type: ignore[arg-type]
            scale = (
                lr_multiplier(param) * ratio(param, group) if has_ratio else lr_multiplier(param)
            )
            key = param._dtype_code, scale, l2, decay(param, group) if has_decay else 0.0
            state = known[param] if param in known else self._start(param, group)
            batches.setdefault(key, []).append((param, grad, state))
        for (_, *settings), members in batches.items():
            self._step_batch(members, group, *settings)

    def _step_batch(
        self,
        members: list[tuple[Tensor, Tensor, State]],
        group: Group,
        scale: float,
        l2: float,
        decay: float | Tensor,
    ) -> None:
        params, grads, states = zip(*members, strict=True)
        rate = self._rate(compute_dtype(params[0].dtype))
        rate = rate if scale == 1 else rate * scale
        self._apply(Batch(params, grads, states, rate, l2, decay), group)

    def _apply(self, batch: Batch, group: Group) -> None:
        if not has_rows(batch.grads):
            self._apply_dense(batch, group)
            return
        members = list(zip(*batch[:3], strict=True))
        if dense := [member for member in members if rows_of(member[1]) is None]:
            params, grads, states = zip(*dense, strict=True)
            self._apply_dense(batch._replace(params=params, grads=grads, states=states), group)
        for param, grad, state in members:
            if (rows := rows_of(grad)) is None:
                continue
            single = batch._replace(params=[param], states=[state], is_sparse=True)
            if self._updates_rows(group) and not batch.l2:
                self._apply_rows(single, rows, group)
            else:
                self._apply_dense(single._replace(grads=[to_dense(grad)]), group)

    def _apply_dense(self, batch: Batch, group: Group) -> None:
        dtype = batch.params[0].dtype
        if not dtype.is_half:
            self._update(batch, group)
            return
        # A graph keeps to the ops that Paddle's files can express.
        if (
            self._takes_half(group)
            and current_mode() is None
            and all(grad.dtype is dtype and grad._device == HOST for grad in batch.grads)
        ):
            masters = [state[MASTER] for state in batch.states if MASTER in state]
            if len(masters) in (0, len(batch.params)):
                self._update(
                    batch._replace(params=masters, copies=batch.params) if masters else batch, group
                )
                return
        wide = [
            state[MASTER] if MASTER in state else param.detach().astype(DType.FLOAT32)
            for param, state in zip(batch.params, batch.states, strict=True)
        ]
        grads = [grad.astype(DType.FLOAT32) for grad in batch.grads]
        self._update(batch._replace(params=wide, grads=grads), group)
        for param, value in zip(batch.params, wide, strict=True):
            overwrite(param, value.astype(dtype))

    def _apply_rows(self, batch: Batch, rows: Rows, group: Group) -> None:
        """Take the rows out of a table and its state, update them, and put them back."""
        (param,), (state,), rows = batch.params, batch.states, rows.merged()
        with no_grad():
            tables = {name: each for name, each in state.items() if each.shape == param.shape}
            parts = {name: embedding(rows.ids, table, None) for name, table in tables.items()}
            part = embedding(rows.ids, param, None)
            self._apply_dense(
                batch._replace(params=[part], grads=[rows.values], states=[state | parts]), group
            )
            overwrite_rows([param, *tables.values()], rows.ids, [part, *parts.values()])
