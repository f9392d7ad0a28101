"""The bases of quanters and observers, and of the factories that make one for each layer."""

from __future__ import annotations

import abc
import sys
from collections.abc import Callable
from typing import Any, TypeVar

from sampan.nn import Layer

_Class = TypeVar("_Class", bound=type)


class BaseQuanter(Layer, metaclass=abc.ABCMeta):
    """A layer that a tensor passes through, which finds the scales to quantize it with."""

    @abc.abstractmethod
    def forward(self, input: Any) -> Any:
        """Return ``input``, rounded or not."""

    @abc.abstractmethod
    def scales(self) -> Any:
        """Return the magnitudes that map to the largest level, or None if none are known."""

    @abc.abstractmethod
    def zero_points(self) -> Any:
        """Return the levels that stand for zero, or None."""

    @abc.abstractmethod
    def quant_axis(self) -> int | None:
        """Return the axis that has a scale for each index, or -1 if there is one scale."""

    @abc.abstractmethod
    def bit_length(self) -> int:
        """Return the number of bits."""


class BaseObserver(BaseQuanter):
    """A quanter that only gathers statistics."""

    @abc.abstractmethod
    def cal_thresholds(self) -> Any:
        """Compute the scales from the statistics."""


class QuanterFactory(abc.ABC):
    """Keeps the arguments for a class of quanter, which follow the layer that it serves."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        self.args, self.kwargs = args, kwargs

    @abc.abstractmethod
    def _get_class(self) -> Callable[..., BaseQuanter]: ...

    def _instance(self, layer: Layer) -> BaseQuanter:
        return self._get_class()(layer, *self.args, **self.kwargs)

    def __repr__(self) -> str:
        texts = [*map(str, self.args), *(f"{key}={value}" for key, value in self.kwargs.items())]
        return f"{type(self).__name__}({','.join(texts)})"


ObserverFactory = QuanterFactory


def quanter(class_name: str) -> Callable[[_Class], _Class]:
    """Decorate a class of quanter, to define its factory as ``class_name`` in the same module."""

    def decorate(kind: _Class) -> _Class:
        members = {"_get_class": lambda _: kind, "__module__": kind.__module__}
        module = sys.modules[kind.__module__]
        setattr(module, class_name, type(class_name, (QuanterFactory,), members))
        if isinstance(exported := vars(module).get("__all__"), list):
            exported.append(class_name)
        return kind

    return decorate
