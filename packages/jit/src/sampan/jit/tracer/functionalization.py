"""Functionalization: gives a graph in SSA form the views and in-place edits of eager tensors.

A Storage points at the Value that a tensor's memory holds now. A view is a Storage and some ViewOps
from it. Reading a view applies them again if the Storage has changed, and editing one scatters the
new values back through them.
"""

from __future__ import annotations

import gc
import weakref
from typing import Any, NamedTuple

from sampan.core import Tensor, ops, set_grad_enabled
from sampan.core.dispatch.op import Op, composite
from sampan.core.dispatch.shape_inference import Spec
from sampan.core.dispatch.traits import Trait
from sampan.core.ops.indexing import set_slice, slice_op
from sampan.core.ops.shape import reshape_like, transpose_op
from sampan.jit.errors import unsupported
from sampan.static import Variable
from sampan.static.ir.graph import Value, map_dynamic


def _infer_refill(old: Spec, new: Spec) -> Spec:
    return new


@composite(infer=_infer_refill, constants=["new"])
def refill(old: Tensor, new: Tensor) -> Tensor:
    """Return the values of ``new`` with the history of ``old``, as an unrecorded edit does."""
    return ops.clone(new)


@refill.gradient("old")
def _(grad: Tensor) -> Tensor:
    return grad


class Storage(Variable):
    """The storage of a traced tensor and its views."""

    def __init__(self, value: Value, is_input: bool = False) -> None:
        super().__init__(value)
        self.first, self.is_input = value, is_input
        self.has_new_history = self.enables_grad = self.has_counted_edit = False
        self.has_rederived_view = False
        self.proxies: list[weakref.ref[Variable]] = []
        # Storage that may or may not be this one, depending on the path that a run takes.
        self.aliases: list[Storage] = []

    def may_alias(self, other: Storage) -> None:
        """Note that an edit of either might have to show in the other."""
        for each in dict.fromkeys([other, *other.aliases]):
            if each is not self:
                self.aliases.append(each)
                each.aliases.append(self)

    def require_unshared(self) -> None:
        """Refuse an edit that another tensor might have to see."""
        if self._is_shared():
            gc.collect()  # The other tensor may be garbage.
        if self._is_shared():
            unsupported(
                "this in-place edit may have to show in another tensor, since a branch, a "
                "loop or detach gave the two the same memory. Edit a clone."
            )

    def _is_shared(self) -> bool:
        return any(
            other.is_input or any(proxy() is not None for proxy in other.proxies)
            for other in self.aliases
        )


class ViewOp(NamedTuple):
    """One op on the way from a Storage to a view. For ``detach`` the op is None."""

    op: Op[Any] | None
    arguments: tuple[Any, ...] = ()
    is_recorded: bool = False

    @property
    def is_fixed(self) -> bool:
        """Whether it needs nothing from the graph, and so can be applied eagerly too."""
        needs = [each for each in self.arguments if isinstance(each, Tensor)]
        map_dynamic(needs.append, self.arguments)  # type: ignore[arg-type]
        return not needs

    @property
    def is_strided(self) -> bool:
        """Whether its result may have gaps, or another order than its input."""
        return self.op is not None and Trait.RESHAPE not in self.op.traits

    def apply(self, x: Tensor) -> Tensor:
        """Return the view of ``x``."""
        if self.op is None:
            return x.detach()
        with set_grad_enabled(self.is_recorded):
            view: Tensor = self.op(x, *self.arguments)
        return view

    def scatter(self, x: Tensor, view: Tensor) -> Tensor:
        """Return what ``x`` holds once its view holds ``view``."""
        if self.op is None:
            return view
        if Trait.RESHAPE in self.op.traits:
            return reshape_like(view, x)
        if self.op is slice_op:
            return set_slice(x, view, *self.arguments)
        if self.op is transpose_op:
            return ops.transpose(view, [self.arguments[0].index(axis) for axis in range(x.ndim)])
        unsupported(
            f"a view that {self.op.name} made is edited in place. Edit its source, or a clone."
        )


DETACH = ViewOp(None)
