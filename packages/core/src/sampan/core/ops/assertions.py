"""Checks on values that hold in a graph too, where Python cannot look at a tensor."""

from __future__ import annotations

from sampan.core.dispatch.op import Array, Xp, op
from sampan.core.dispatch.shape_inference import same_as_first
from sampan.core.tensor import Tensor

__all__: list[str] = []


@op(infer=same_as_first)
def checked(xp: Xp, x: Array, is_valid: Array, complaint: str) -> Array:
    """Return ``x``, or raise ``complaint`` with its first invalid element in place of ``{}``."""
    if not is_valid.all():
        invalid = x[~xp.broadcast_to(is_valid, x.shape)].ravel()
        raise ValueError(complaint.format(invalid[0] if invalid.size else None))
    return x


@checked.gradient("x")
def _(grad: Tensor) -> Tensor:
    return grad


class reported_as:
    """Makes the errors of the ops inside the block name the function that the user called.

    Paddle's functions differ in the type of their ``out_of_range`` error.
    """

    def __init__(self, name: str, out_of_range: type[Exception] = IndexError) -> None:
        self._name, self._out_of_range = name, out_of_range

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: type[BaseException] | None, error: object, traceback: object) -> None:
        if kind in (IndexError, TypeError, ValueError) and kind is not None:
            message = f"{self._name}: {str(error).split(': ', 1)[-1]}"
            raise (self._out_of_range if kind is IndexError else kind)(message) from None
