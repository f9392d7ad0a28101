"""Steps through sequences of different lengths as a packed sequence: a batch to a step."""

from __future__ import annotations

from collections.abc import Sequence

from sampan.core.ops.concat_split import concat, split
from sampan.core.ops.creation import zeros
from sampan.core.ops.indexing import put_at
from sampan.core.tensor import Tensor
from sampan.nn.functional.sequence import take_rows
from sampan.nn.ops.segment import time_steps

__all__: list[str] = []


class PackedSteps:
    """One pass through sequences that have values, with a batch of rows for each step."""

    def __init__(self, offsets: Tensor, x: Tensor, reverse: bool = False) -> None:
        sizes, *indices = time_steps(offsets, x, reverse)
        self._sorted_indices, self._order, self._inverse_order, self._previous = indices
        # Without any rows there is one empty step, which gives the results their shapes.
        self._sizes: list[int] = sizes.tolist() or [0]

    def split(self, x: Tensor) -> list[Tensor]:
        """Return the batch of rows for each step."""
        return split(take_rows(x, self._order), self._sizes)

    def reversed_batches(self, *tensors: Tensor) -> list[tuple[Tensor, ...]]:
        """Return each step's batch of all ``tensors``, from the last step to the first."""
        return list(zip(*map(self.split, tensors), strict=True))[::-1]

    def join(self, batches: Sequence[Tensor]) -> Tensor:
        """Undo `split`."""
        return take_rows(concat(batches), self._inverse_order)

    def initial(self, state: Tensor | None, width: int, like: Tensor) -> Tensor:
        """Return a row for each sequence: ``state``, or zeros."""
        return zeros([self._sorted_indices.shape[0], width], like.dtype) if state is None else state

    def sort_by_length(self, state: Tensor) -> Tensor:
        """Put a row for each sequence in the order of the batches."""
        return take_rows(state, self._sorted_indices)

    def unsort(self, batch: Tensor) -> Tensor:
        """Undo `sort_by_length` for the first step's batch, with zeros for the empty sequences."""
        rows = self._sorted_indices[: batch.shape[0]]
        return put_at(self.initial(None, batch.shape[1], batch), [rows], batch, (0,))

    def previous(self, x: Tensor, initial: Tensor | None = None) -> Tensor:
        """Return for each row the one from the step before, or else the ``initial`` one."""
        return take_rows(concat([self.initial(initial, x.shape[1], x), x]), self._previous)


def active_rows(state: Tensor, batch: Tensor) -> Tensor:
    """Drop the rows of the sequences that have ended."""
    return state if state._shape[0] == batch._shape[0] else state[: batch._shape[0]]


def add_recurrent_grad(grad: Tensor, carried: Tensor | None) -> Tensor:
    """Add the gradient that comes from the next step, which may have fewer rows."""
    if carried is None:
        return grad
    if missing := grad._shape[0] - carried._shape[0]:
        carried = concat([carried, zeros([missing, grad._shape[1]], grad.dtype)])
    return grad + carried
