"""Tensors that an optimizer updates."""

from __future__ import annotations

from typing import Any

from sampan.core import unique_name
from sampan.core.tensor import Tensor


class Parameter(Tensor):
    """A trainable tensor, which shares the memory of ``value`` and carries its own settings.

    ``learning_rate`` scales the optimizer's. ``regularizer`` replaces the optimizer's weight decay,
    and ``need_clip`` says whether gradient clipping applies.
    """

    persistable = True
    # Models written for model parallelism ask whether ranks share this out.
    is_distributed = False
    do_model_average: bool | None = None

    def __init__(
        self,
        value: Tensor,
        name: str | None = None,
        trainable: bool = True,
        learning_rate: float = 1.0,
        regularizer: Any = None,
        need_clip: bool = True,
    ) -> None:
        super().__init__(value)
        self.name = name or unique_name.generate("_eager_param_base")
        self._configure(trainable, learning_rate, regularizer, need_clip)

    @classmethod
    def from_tensor(cls, tensor: Tensor, **kwargs: Any) -> Parameter:
        """Return a parameter with a copy of the values. The keywords are the constructor's."""
        return cls(tensor.detach().clone(), **kwargs)

    def _configure(
        self,
        trainable: bool = True,
        learning_rate: float = 1.0,
        regularizer: Any = None,
        need_clip: bool = True,
    ) -> None:
        self.trainable = trainable
        self.optimize_attr = {"learning_rate": learning_rate}
        self.regularizer = regularizer
        self.need_clip = need_clip

    @property
    def trainable(self) -> bool:
        """The opposite of ``stop_gradient``."""
        return not self.stop_gradient

    @trainable.setter
    def trainable(self, value: bool) -> None:
        self.stop_gradient = not value

    def initialize(self) -> None:
        """Return at once: a parameter has its values from the start, even under ``LazyGuard``."""

    def __repr__(self) -> str:
        return f"Parameter containing:\n{super().__repr__()}"
