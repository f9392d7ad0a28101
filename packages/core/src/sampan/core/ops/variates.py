"""Random tensors from distributions other than the everyday ones."""

from __future__ import annotations

import math

from sampan.core._tensor import Tensor, method
from sampan.core.arguments import IntsLike
from sampan.core.dispatch import Array, Xp, op
from sampan.core.dtypes import DType, finfo, iinfo
from sampan.core.inference import Spec, broadcast_shapes
from sampan.core.ops.checks import checked
from sampan.core.ops.creation import ones_like
from sampan.core.ops.filling import refill
from sampan.core.ops.gamma import gammainc, lgamma
from sampan.core.ops.sampling import (
    _infer_from_parameters,
    _require_all,
    generator_for,
    normal,
    normal_,
    rand_like,
    randint_like,
)
from sampan.core.random import next_key

__all__ = ["binomial", "cauchy_", "geometric_", "log_normal", "log_normal_", "standard_gamma"]


@op(
    infer=lambda _, n, p: Spec(broadcast_shapes(n.shape, p.shape), DType.INT64),
    constants=["count", "prob"],
)
def _binomial(xp: Xp, key: Array, count: Array, prob: Array) -> Array:
    _require_all(prob, (prob >= 0) & (prob <= 1), "a probability must be in [0, 1]")
    _require_all(count, (count >= 0) & (count < 2.0**62), "a count must be in [0, 2**62)")
    return generator_for(xp, key).binomial(count.astype("int64"), prob)


def binomial(count: Tensor, prob: Tensor, name: str | None = None) -> Tensor:
    """Draw the number of successes in ``count`` trials that each have the chance ``prob``."""
    return _binomial(next_key(), count, prob)


@op(infer=_infer_from_parameters)
def _standard_gamma(xp: Xp, key: Array, x: Array) -> Array:
    _require_all(x, x >= 0, "a concentration must be at least 0")
    return xp.maximum(generator_for(xp, key).standard_gamma(x), xp.finfo(x.dtype).tiny)


@_standard_gamma.gradient("x")
def _(grad: Tensor, x: Tensor, out: Tensor) -> Tensor:
    # A draw moves so that its quantile stays (Figurnov et al., 2018). The share's slope in the
    # concentration has no closed form, and a central difference in float64 gives nine digits.
    a, y = x.detach().astype("float64"), out.detach().astype("float64")
    step = 1e-5 * a.minimum(a.sqrt())
    slope = (gammainc(a + step, y) - gammainc(a - step, y)) / (2 * step)
    return grad * (-slope * (lgamma(a) + y - (a - 1) * y.log()).exp()).astype(x.dtype)


def gamma_variates(x: Tensor) -> Tensor:
    """Do `standard_gamma`, and let gradients reach the concentrations."""
    return _standard_gamma(next_key(), x)


def standard_gamma(x: Tensor, name: str | None = None) -> Tensor:
    """Draw from the gamma distributions of scale 1 with the concentrations ``x``."""
    return gamma_variates(x.detach())


def log_normal(
    mean: Tensor | float = 1.0,
    std: Tensor | float = 2.0,
    shape: IntsLike | None = None,
    name: str | None = None,
) -> Tensor:
    """Draw the exponentials of what `normal` draws."""
    return normal(mean, std, shape).exp()


@method
def log_normal_(x: Tensor, mean: float = 1.0, std: float = 2.0, name: str | None = None) -> Tensor:
    """Fill ``x`` as `log_normal` would, and return it."""
    return refill("log_normal_", x, normal_(ones_like(x), mean, std).exp())


@method
def cauchy_(x: Tensor, loc: float = 0, scale: float = 1, name: str | None = None) -> Tensor:
    """Fill ``x`` from a Cauchy distribution, and return it."""
    return refill("cauchy_", x, ((rand_like(x) - 0.5) * math.pi).tan() * scale + loc)


@method
def geometric_(x: Tensor, probs: Tensor | float, name: str | None = None) -> Tensor:
    """Fill ``x`` with waits whose whole part counts the failures before a success."""
    chances = ones_like(x) * probs
    chances = checked(
        chances, (chances > 0) & (chances <= 1), "geometric_: probs is {}, not in (0, 1]."
    )
    return refill("geometric_", x, (-rand_like(x)).log1p() / (-chances).log1p())


@method
def random_(x: Tensor, from_: int = 0, to: int | None = None) -> Tensor:
    """Fill ``x`` with integers in [from_, to), in [0, from_), or of any size that it holds."""
    if to is None:
        is_float = x.dtype.is_floating_point
        most = (
            2
            if x.dtype is DType.BOOL
            else int(2 / finfo(x.dtype).eps)
            if is_float
            else iinfo(x.dtype).max
        )
        from_, to = 0, from_ or most
    return refill("random_", x, randint_like(x, from_, to))
