"""The base class of models."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any

from paddle._layer_helpers import HelperOfLayer
from paddle.fluid._adapting import session
from sampan import nn
from sampan.core import Tensor
from sampan.core.dtypes import DTypeLike
from sampan.nn.state_dict import load_state

if TYPE_CHECKING:
    from typing_extensions import Self

__all__ = ["Layer"]


class _AnyLayer(type):
    """Makes every layer count as a `fluid` Layer, as the two are one class in Paddle 2."""

    def __instancecheck__(cls, instance: object) -> bool:
        return cls.__subclasscheck__(type(instance))

    def __subclasscheck__(cls, subclass: type) -> bool:
        return type.__subclasscheck__(nn.Layer if cls is Layer else cls, subclass)


class Layer(nn.Layer, metaclass=_AnyLayer):
    """A `paddle.nn.Layer` whose `train` and `eval` also switch `fluid.layers.dropout`."""

    _built = False
    _helper = HelperOfLayer("paddle.fluid.layer_helper")

    def _build_once(self, *inputs: Any, **kwargs: Any) -> None:
        """Make the parameters that depend on the first call's inputs."""

    def __call__(self, *inputs: Any, **kwargs: Any) -> Any:
        """Run `forward`, and the hooks around it."""
        if not self._built:
            self._build_once(*inputs, **kwargs)
            self._built = True
        return session.watch(super().__call__(*inputs, **kwargs))

    def train(self, mode: bool = True) -> Self:
        """Put this layer and those below it in training mode, and return it."""
        session.is_training = bool(mode)
        return super().train(mode)

    def eval(self) -> Self:
        """Put this layer and those below it in evaluation mode, and return it."""
        session.is_training = False
        return super().eval()

    def sublayers(  # type: ignore[override]
        self, include_sublayers: bool = True, include_self: bool = False
    ) -> list[nn.Layer]:
        """Return the layers below this one, or without ``include_sublayers`` its children."""
        below = super().sublayers() if include_sublayers else self.children()
        return [self, *below] if include_self else list(below)

    def named_sublayers(
        self, prefix: str = "", *args: Any, include_sublayers: bool = True, **kwargs: Any
    ) -> Iterator[tuple[str, nn.Layer]]:
        """Yield the layers below this one with their dotted names, unless told not to."""
        found = super().named_sublayers(prefix, *args, **kwargs)
        return (pair for pair in found if include_sublayers or pair[1] is self)

    def set_dict(  # type: ignore[override]
        self,
        stat_dict: Mapping[str, Any],
        include_sublayers: bool = True,
        use_structured_name: bool = True,
    ) -> tuple[list[str], list[str]]:
        """Copy in tensors or arrays, as `set_state_dict` does."""
        own = nn.Layer.state_dict(self, None, include_sublayers, use_hook=False)
        return load_state(own, stat_dict, use_structured_name)

    load_dict = set_dict  # type: ignore[assignment]

    def create_variable(
        self,
        name: str | None = None,
        persistable: bool | None = None,
        dtype: DTypeLike | None = None,
    ) -> Tensor:
        """Return an empty tensor named after this layer."""
        return self.create_tensor(name, persistable, dtype)
