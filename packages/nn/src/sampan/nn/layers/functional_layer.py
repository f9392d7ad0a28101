"""The base of stateless layers that wrap a function of ``nn.functional``."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Sequence
from typing import Any, ClassVar

from sampan.core.arguments import require_choice
from sampan.nn.functional.loss.reduction import REDUCTIONS
from sampan.nn.layer import Layer


class FunctionalLayer(Layer):
    """Takes the parameters of ``function`` that follow its ``inputs`` tensors, and calls it.

    The settings become attributes. The function's ``training`` follows the layer's. ``order``
    lists the settings where the layer has them in another order, or only some of them.
    """

    _function: ClassVar[Callable[..., Any]]
    _settings: ClassVar[inspect.Signature]
    _takes_training: ClassVar[bool]

    def __init_subclass__(
        cls, function: Callable[..., Any] | None = None, inputs: int = 1, order: Sequence[str] = ()
    ) -> None:
        if function is not None:
            parameters = dict(inspect.signature(function).parameters)
            cls._function, cls._takes_training = (
                function,
                parameters.pop("training", None) is not None,
            )
            names = [name for name in order or [*parameters][inputs:] if name != "name"]
            label = inspect.Parameter("name", inspect.Parameter.POSITIONAL_OR_KEYWORD, default=None)
            cls._settings = inspect.Signature([*(parameters[name] for name in names), label])

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__()
        try:
            given = self._settings.bind(*args, **kwargs)
        except TypeError as error:
            raise TypeError(f"{type(self).__name__}: {error}") from None
        given.apply_defaults()
        require_choice(
            type(self).__name__, "reduction", given.arguments.get("reduction", "sum"), REDUCTIONS
        )
        for name, value in given.arguments.items():
            setattr(self, name, value)

    def _arguments(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in self._settings.parameters if name != "name"}

    def forward(self, *inputs: Any, **kwargs: Any) -> Any:
        """Call the function."""
        phase = {"training": self.training} if self._takes_training else {}
        return type(self)._function(*inputs, **kwargs, **self._arguments(), **phase)

    def extra_repr(self) -> str:
        """Return the settings."""
        return ", ".join(f"{name}={value}" for name, value in self._arguments().items())
