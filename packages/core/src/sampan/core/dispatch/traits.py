"""What an op declares about itself, so that passes, auto-cast and tracers need not know its name.

An op lists its traits with ``@op(traits=...)``, and others ask ``Trait.VIEW in op.traits``. Leaving
one out costs an optimization, apart from VIEW and STATEFUL, on which results depend, and those
that exports ask for.
"""

from __future__ import annotations

import enum
import functools

__all__ = ["Trait", "with_implied"]


class Trait(enum.Flag):
    """A property of every call of an op."""

    NONE = 0

    ELEMENTWISE = enum.auto()
    """Each result depends only on the same position of the broadcast inputs.

    An op that is inferred by `sampan.core.dispatch.shape_inference.elementwise` has it already.
    """
    ALONG_AXIS = enum.auto()
    """It keeps the shape, and combines elements only along its attribute ``axis``."""
    VIEW = enum.auto()
    """The result may share the memory of the first input."""
    RESHAPE = enum.auto()
    """It is a view of all the elements, in the same order."""
    MOVEMENT = enum.auto()
    """It moves or repeats elements as shapes and attributes say, so its body takes any dtype."""
    NO_ARITHMETIC = enum.auto()
    """It selects or fills elements but computes none, so it is never the cause of a NaN."""
    IDENTITY_IF_SAME_SHAPE = enum.auto()
    """A result that has the first input's shape and dtype also has its elements."""
    IDENTITY = enum.auto()
    """The result has the first input's elements. Only a run needs it, so an export drops it."""
    SHAPE_ONLY = enum.auto()
    """It reads its inputs' shapes and dtypes, and none of their elements."""

    STATEFUL = enum.auto()
    """Equal arguments can give different results, as when a random key is drawn."""
    REPORTS = enum.auto()
    """All that it does is tell the user something, as by printing, so an export drops it."""
    BARRIER = enum.auto()
    """No pass merges or folds it, or moves work across it."""

    GEMM = enum.auto()
    """It multiplies the first input by the second, a weight that its kernel can prepack."""
    ANY_LAYOUT = enum.auto()
    """Its kernel is as fast on NHWC as on NCHW. The fusible elementwise kernels need not say so."""
    DECOMPOSE = enum.auto()
    """A graph replaces the composite with its body, whose results a backward pass needs."""

    AUTOCAST_HALF = enum.auto()
    """Auto-cast runs it in half precision, from which it gains much and loses little."""
    AUTOCAST_FLOAT32 = enum.auto()
    """Auto-cast runs it in float32, as it would overflow or add up too many terms."""
    AUTOCAST_MIXED = enum.auto()
    """It takes float32 parameters beside half-precision data, so auto-cast does not widen that."""
    AUTOCAST_EXEMPT = enum.auto()
    """Auto-cast never converts its inputs."""


@functools.cache
def with_implied(traits: Trait, is_elementwise: bool) -> Trait:
    """Return ``traits`` and those that follow from them, or from an op's inference."""
    if is_elementwise:
        traits |= Trait.ELEMENTWISE
    if Trait.RESHAPE in traits:
        traits |= Trait.VIEW | Trait.MOVEMENT | Trait.IDENTITY_IF_SAME_SHAPE
    return traits | Trait.NO_ARITHMETIC if Trait.MOVEMENT in traits else traits
