"""Hooks that choose how the tensors saved for a backward pass are kept."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Callable, Iterator
from typing import Any

from sampan.core import Tensor, no_grad
from sampan.core.dispatch.shape_inference import Spec
from sampan.kernels import _native


@contextlib.contextmanager
def _packing_with(hook: Any) -> Iterator[None]:
    previous = _native.swap_pack_hook(hook)
    try:
        yield
    finally:
        _native.swap_pack_hook(previous)


def _unpack(hook: Callable[[Any], Tensor], packed: Any, spec: Spec) -> Tensor:
    with _packing_with(None), no_grad():
        tensor = hook(packed)
    if not isinstance(tensor, Tensor):
        raise TypeError(f"unpack_hook must return a Tensor, not {type(tensor).__name__}.")
    if tensor.shape != list(spec.shape):
        raise ValueError(f"unpack_hook returned shape {tensor.shape} for a tensor of {spec}.")
    return tensor.astype(spec.dtype)


def saved_tensors_hooks(
    pack_hook: Callable[[Tensor], Any], unpack_hook: Callable[[Any], Tensor]
) -> contextlib.AbstractContextManager[None]:
    """Keep what ``pack_hook`` returns in place of each tensor that the block saves for backward.

    ``unpack_hook`` turns that into the tensor again. The hooks apply to this thread.
    """

    def pack(tensor: Tensor) -> Callable[[], Tensor]:
        with _packing_with(None), no_grad():
            packed = pack_hook(tensor)
        restore = functools.partial(_unpack, unpack_hook, packed, Spec(tensor.shape, tensor.dtype))
        if not (isinstance(packed, Tensor) and packed._is_shared_buffer_with(tensor)):
            return restore
        edits = tensor._edits

        def restore_unedited() -> Tensor:
            if tensor._edits != edits:
                raise RuntimeError(
                    "An inplace operation has modified a tensor that pack_hook kept for backward. "
                    "Edit a clone, or run backward first."
                )
            return restore()

        return restore_unedited

    return _packing_with(pack)


def current_pack_hook() -> Callable[[Tensor], Callable[[], Tensor]] | None:
    """Return the function that packs a tensor and gives its unpacking, if hooks are set."""
    _native.swap_pack_hook(hook := _native.swap_pack_hook(None))
    return hook  # type: ignore[no-any-return]
