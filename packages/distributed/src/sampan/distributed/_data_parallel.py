"""Trains one copy of a layer on each rank, and keeps the copies equal."""

from __future__ import annotations

import contextlib
import zlib
from collections.abc import Iterator, Sequence
from typing import Any

from sampan.autograd.hooks import listeners
from sampan.core import Tensor, is_grad_enabled
from sampan.distributed._buffers import describe
from sampan.distributed._collectives import broadcast
from sampan.distributed._groups import Group, member_of
from sampan.distributed._tasks import agree
from sampan.distributed.reducer import Reducer, in_buckets
from sampan.nn import Layer

_MEBIBYTE = 2**20


class _LayerReducer(Reducer):
    """Averages the parameters that a layer has now, since a program may replace a sublayer."""

    def __init__(self, layer: Layer, sizes: tuple[float, float], group: Group) -> None:
        self._layer, self._sizes = layer, sizes
        self._parameters: Sequence[Tensor] = []
        # By id, the tensors that are equal on all ranks.
        self._copied: dict[int, Tensor] = {}
        self._has_new = True
        super().__init__([], group)

    def follow_changes(self) -> None:
        """Form the buckets again if the layer's parameters are others."""
        learned = [p for p in self._layer.parameters() if p.dtype.is_differentiable]
        if list(map(id, learned)) != list(map(id, self._parameters)):
            self._parameters, self._has_new = learned, True
            self._buckets = [*in_buckets(learned, *self._sizes)][::-1]

    def copy_first_rank(self) -> None:
        """Give every rank the first one's values of the tensors that are new."""
        if not self._has_new:
            return
        state = self._layer.state_dict()
        new = {name: x for name, x in state.items() if id(x) not in self._copied}
        layout = repr([(name, describe(tensor)) for name, tensor in new.items()])
        summary = (
            f"{len(new)} tensors, whose names and shapes hash to {zlib.crc32(layout.encode())}"
        )
        agree(self._group, f"DataParallel({summary})")
        for tensor in new.values():
            broadcast(tensor, self._group.ranks[0], self._group)
        self._copied, self._has_new = {id(x): x for x in state.values()}, False

    def pass_started(self) -> None:
        self.follow_changes()
        super().pass_started()

    def pass_finished(self) -> None:
        super().pass_finished()
        if self._is_reached:  # The layer may have been called without its wrapper.
            self.copy_first_rank()


class DataParallel(Layer):
    """Starts ``layers`` from the first rank's state, and averages its gradients in `backward`.

    Args:
        layers: The model.
        strategy: Obsolete, and not used.
        comm_buffer_size: The MiB of gradients that travel in one bucket.
        last_comm_buffer_size: The same for the first layers' bucket, which is sent last.
        find_unused_parameters: A hint, since they are always found.
        group: The ranks that share the model, by default all.

    >>> group = paddle.distributed.init_parallel_env()
    >>> model = paddle.DataParallel(paddle.nn.Linear(4, 1))
    >>> model(paddle.ones([2, 4])).sum().backward()
    >>> model.parameters()[1].grad.tolist()
    [2.0]
    """

    def __init__(
        self,
        layers: Layer,
        strategy: Any = None,
        comm_buffer_size: float = 25,
        last_comm_buffer_size: float = 1,
        find_unused_parameters: bool = False,
        group: Group | None = None,
    ) -> None:
        if not isinstance(layers, Layer):
            raise TypeError(f"DataParallel: layers must be a Layer, not {type(layers).__name__}.")
        super().__init__(f"{layers.full_name()}_data_parallel")
        self._layers, self.group = layers, member_of("DataParallel", group)
        self.find_unused_parameters = find_unused_parameters
        sizes = last_comm_buffer_size * _MEBIBYTE, comm_buffer_size * _MEBIBYTE
        self._reducer = _LayerReducer(layers, sizes, self.group)
        if self.group.nranks > 1:
            self._reducer.copy_first_rank()
            listeners.add(self._reducer)

    def forward(self, *inputs: Any, **kwargs: Any) -> Any:
        """Call the wrapped layer."""
        # One rank may evaluate alone, but all take part in training.
        if self.group.nranks > 1 and is_grad_enabled() and self._layers.training:
            self._reducer.follow_changes()
            self._reducer.copy_first_rank()
        return self._layers(*inputs, **kwargs)

    @contextlib.contextmanager
    def no_sync(self) -> Iterator[None]:
        """Let the block's backward passes add up local gradients, which the next pass averages."""
        previous, self._reducer.is_paused = self._reducer.is_paused, True
        try:
            yield
        finally:
            self._reducer.is_paused = previous

    def scale_loss(self, loss: Tensor) -> Tensor:
        """Return ``loss``. Older scripts call this, but `backward` already averages."""
        return loss

    def apply_collective_grads(self) -> None:
        """Return at once. Older scripts call this, but `backward` already averages."""

    def state_dict(self, *args: Any, **kwargs: Any) -> dict[str, Tensor]:
        """Return the wrapped layer's state, under its own keys."""
        return self._layers.state_dict(*args, **kwargs)

    def set_state_dict(self, *args: Any, **kwargs: Any) -> tuple[list[str], list[str]]:
        """Load the wrapped layer's state."""
        return self._layers.set_state_dict(*args, **kwargs)

    set_dict = load_dict = set_state_dict
