"""Gives Layer the methods that Paddle 3.3 offers under PyTorch's names.

Each module that hands out layers imports this one.
"""

from __future__ import annotations

import functools
from collections.abc import Iterator, Mapping
from typing import Any

from sampan.nn import Layer


def _converting(dtype: str) -> Any:
    def convert(self: Any, excluded_layers: Any = None) -> Any:
        """Convert the floating-point tensors, but for those of the classes ``excluded_layers``."""
        kinds = excluded_layers if isinstance(excluded_layers, (list, tuple)) else [excluded_layers]
        for layer in self.sublayers(include_self=True):
            if not isinstance(layer, tuple(filter(None, kinds))):
                layer._convert_own(dtype)
        return self

    return convert


class _Methods(Layer):
    """Holds the methods, which are copied to Layer below."""

    add_module = register_module = Layer.add_sublayer
    register_parameter = Layer.add_parameter
    half = float16 = _converting("float16")
    bfloat16, double = _converting("bfloat16"), _converting("float64")
    float = _converting("float32")

    @property
    def _modules(self) -> Any:
        return self._sub_layers

    def modules(self) -> Iterator[Any]:
        """Yield this layer and those below it."""
        return iter(self.sublayers(include_self=True))

    def named_modules(
        self, memo: Any = None, prefix: str = "", remove_duplicate: bool = True
    ) -> Iterator[Any]:
        """Yield this layer and those below it, with their dotted names."""
        return self.named_sublayers(prefix, True, memo, remove_duplicate)

    def get_sublayer(self, target: str) -> Any:
        """Return the member with the dotted name ``target``."""
        return functools.reduce(getattr, filter(None, target.split(".")), self)

    get_submodule = get_parameter = get_buffer = get_sublayer

    def set_sublayer(self, target: str, layer: Any, strict: bool = False) -> None:
        """Put ``layer`` at the dotted name ``target``, which with ``strict`` must exist."""
        if strict:
            self.get_sublayer(target)
        parent, _, name = target.rpartition(".")
        self.get_sublayer(parent).add_sublayer(name, layer)

    set_submodule = set_sublayer

    def requires_grad_(self, requires_grad: bool = True) -> Any:
        """Make every parameter trainable, or none, and return the layer."""
        for parameter in self.parameters():
            parameter.stop_gradient = not requires_grad
        return self

    def zero_grad(self, set_to_none: bool = True) -> None:
        """Set the parameters' gradients to None, or else to zeros."""
        for parameter in self.parameters():
            parameter.clear_gradient(not set_to_none)

    def load_state_dict(self: Any, state_dict: Mapping[str, Any], strict: bool = True) -> Any:
        """Do `set_state_dict`. With ``strict``, a key that only one side has changes nothing."""
        if strict and (odd := self.state_dict().keys() ^ state_dict.keys()):
            raise RuntimeError(f"load_state_dict: only one side has the keys {sorted(odd)}.")
        return self.set_state_dict(state_dict)

    def to_static_state_dict(self: Any, *args: Any, **kwargs: Any) -> Any:
        """Do `state_dict`, with the buffers that are not persistable too."""
        state = self.state_dict(*args, **kwargs)
        state.update({name: x for name, x in self.named_buffers() if name not in state})
        return state

    def cpu(self: Any) -> Any:
        """Move the layer to the host's memory, and return it."""
        return self.to("cpu")

    def cuda(self: Any, device: int | None = None) -> Any:
        """Move the layer to a GPU, and return it."""
        return self.to(f"gpu:{device or 0}")


for _name, _member in vars(_Methods).items():
    if not _name.startswith("__"):
        setattr(Layer, _name, _member)
