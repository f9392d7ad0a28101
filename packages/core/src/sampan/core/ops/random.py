"""Random tensors.

Each primitive is a pure function of a key. It takes its shape from a tensor, so the same one serves
a given shape and the ``_like`` forms, whose sizes may not be known yet.
"""

from __future__ import annotations

import math
import sys
from typing import Any

from sampan.core.arguments import IntLike, IntsLike, as_element, as_int, as_operand, as_shape
from sampan.core.conversion import to_tensor
from sampan.core.dispatch.op import Array, Xp, op
from sampan.core.dispatch.shape_inference import (
    FLOATING,
    INEXACT,
    Spec,
    broadcast_shapes,
    require_kind,
)
from sampan.core.dtypes import DType, DTypeLike, Kind, as_dtype, dtype_or_default, finfo, iinfo
from sampan.core.ops.assertions import checked
from sampan.core.ops.creation import dtype_like, full_like, ones_like, zeros
from sampan.core.ops.fill import fill_inplace
from sampan.core.ops.special import gammainc, lgamma
from sampan.core.random import GeneratorState, next_key
from sampan.core.symbolic import certainly, is_known
from sampan.core.tensor import Tensor, method

__all__ = [
    "bernoulli",
    "bernoulli_",
    "binomial",
    "cauchy_",
    "geometric_",
    "log_normal",
    "log_normal_",
    "multinomial",
    "normal",
    "normal_",
    "poisson",
    "rand",
    "rand_like",
    "randint",
    "randint_like",
    "randn",
    "randn_like",
    "randperm",
    "standard_gamma",
    "standard_normal",
    "uniform",
]

_LARGEST = {DType.FLOAT16: 65504.0, DType.FLOAT64: sys.float_info.max}
_LARGEST_FLOAT32 = 2.0**128 - 2.0**104


def generator_for(xp: Xp, key: Array) -> Any:
    """Return the array library's generator for ``key``. Bodies of random ops draw from it."""
    return xp.random.default_rng(key.view(xp.uint64).tolist())


def _mix64(xp: Xp, z: Array) -> Array:
    """SplitMix64's output function (Steele, Lea and Flood, 2014)."""
    z = z + xp.uint64(0x9E3779B97F4A7C15)
    z = (z ^ z >> 30) * xp.uint64(0xBF58476D1CE4E5B9)
    z = (z ^ z >> 27) * xp.uint64(0x94D049BB133111EB)
    return z ^ z >> 31


def _mix32(xp: Xp, h: Array) -> Array:
    """MurmurHash3's finalizer."""
    h = (h ^ h >> 16) * xp.uint32(0x85EBCA6B)
    h = (h ^ h >> 13) * xp.uint32(0xC2B2AE35)
    return h ^ h >> 16


def random_bits(xp: Xp, key: Array, count: int, stream: int = 0) -> Array:
    """Return uint32 hashes of the key and of each position, as csrc/cpu/random.cpp does."""
    words = xp.asarray(key).astype(xp.uint64)
    seed = _mix64(xp, (_mix64(xp, words[:1]) ^ words[1:]) + xp.uint64(stream))
    low, high = seed.astype(xp.uint32), (seed >> 32).astype(xp.uint32)
    # With one round, every key would read a stretch of the same sequence.
    return _mix32(xp, _mix32(xp, xp.arange(count).astype(xp.uint32) + low) ^ high)


def key_for(seed: int) -> Tensor:
    """Return the fixed key of ``seed``, or for 0 the next one of the random state."""
    return (
        to_tensor(GeneratorState(as_int("random", "seed", seed)).key(), place="cpu")
        if seed
        else next_key()
    )


def _template(op_name: str, shape: IntsLike) -> Tensor:
    return zeros(as_shape(op_name, shape), DType.BOOL)


def _floats(op_name: str, **numbers: Any) -> list[complex]:
    return [as_element(op_name, name, value, DType.FLOAT64) for name, value in numbers.items()]


def _precision(dtype: DType) -> str:
    return "float64" if dtype.real is DType.FLOAT64 else "float32"


def _random_spec(like: Spec, dtype: DType, kinds: tuple[Kind, ...] = FLOATING) -> Spec:
    result = Spec(like.shape, dtype)
    require_kind(kinds, **{"the result": result})
    return result


def _infer_uniform(key: Spec, like: Spec, low: float, high: float, dtype: DType) -> Spec:
    largest = _LARGEST.get(dtype, _LARGEST_FLOAT32)
    if not (-largest <= low <= high <= largest and high - low <= largest):
        raise ValueError(
            f"min is {low} and max is {high}, but max - min must be at least 0, and all three "
            f"finite in {dtype.label}."
        )
    return _random_spec(like, dtype)


@op(infer=_infer_uniform, constants=["like"])
def uniform_op(xp: Xp, key: Array, like: Array, low: float, high: float, dtype: DType) -> Array:
    draws = generator_for(xp, key).random(like.size, _precision(dtype))
    draws *= high - low
    draws += low
    draws = draws.astype(dtype.numpy, copy=False)
    # Rounding can reach the end that is excluded.
    draws[draws == dtype.numpy.type(high)] = low
    return draws.reshape(like.shape)


def uniform(
    shape: IntsLike,
    dtype: DTypeLike | None = None,
    min: float = 0.0,
    max: float = 1.0,
    seed: int = 0,
    name: str | None = None,
) -> Tensor:
    """Draw uniformly from [min, max). A ``seed`` other than 0 replaces the random state."""
    bounds = _floats("uniform", min=min, max=max)
    return uniform_op(key_for(seed), _template("uniform", shape), *bounds, dtype_or_default(dtype))


@method
def uniform_(
    x: Tensor, min: float = 0.0, max: float = 1.0, seed: int = 0, name: str | None = None
) -> Tensor:
    """Fill ``x`` as `uniform` would, and return it."""
    bounds = _floats("uniform_", min=min, max=max)
    return fill_inplace("uniform_", x, uniform_op(key_for(seed), x, *bounds, x.dtype))


def rand(shape: IntsLike, dtype: DTypeLike | None = None, name: str | None = None) -> Tensor:
    """Draw uniformly from [0, 1).

    Args:
        shape: The sizes, as a list or a tensor.
        dtype: By default that of `get_default_dtype`.

    >>> (paddle.rand([100]) < 1).all().item()
    True
    """
    return uniform_op(next_key(), _template("rand", shape), 0.0, 1.0, dtype_or_default(dtype))


def rand_like(input: Tensor, name: str | None = None, *, dtype: DTypeLike | None = None) -> Tensor:
    """Draw uniformly from [0, 1), in the shape of ``input``."""
    return uniform_op(next_key(), input, 0.0, 1.0, dtype_like("rand_like", input, dtype))


def _box_muller(xp: Xp, key: Array, count: int) -> Array:
    """Return standard normals that depend only on their positions, so threads can share them."""
    radii, angles = (random_bits(xp, key, (count + 1) // 2, stream) for stream in (0, 1))
    radius = xp.sqrt(-2 * xp.log(((radii >> 1).astype("float32") + 0.5) * 2.0**-31))
    quarters = ((angles.view("int32") >> 8) + 0.5) * 2.0**-24 + (angles & 3)
    angle = quarters * (math.pi / 2)
    return xp.concatenate([radius * xp.cos(angle), radius * xp.sin(angle)])[:count]


def _infer_normal(key: Spec, like: Spec, mean: float, std: float, dtype: DType) -> Spec:
    if not std >= 0:
        raise ValueError(f"std is {std}, but must be at least 0.")
    return _random_spec(like, dtype, INEXACT)


@op(infer=_infer_normal, constants=["like"])
def normal_op(xp: Xp, key: Array, like: Array, mean: float, std: float, dtype: DType) -> Array:
    if dtype is DType.FLOAT32 or dtype.is_half:
        return _box_muller(xp, key, like.size).reshape(like.shape) * std + mean
    parts = 2 if dtype.is_complex else 1
    draws = generator_for(xp, key).standard_normal(parts * like.size, _precision(dtype))
    draws *= std / math.sqrt(parts)
    if dtype.is_complex:
        draws = draws.view(dtype.numpy)
    draws += mean
    return draws.reshape(like.shape)


def normal(
    mean: Tensor | float = 0.0,
    std: Tensor | float = 1.0,
    shape: IntsLike | None = None,
    name: str | None = None,
) -> Tensor:
    """Draw from normal distributions. If ``mean`` or ``std`` is a tensor, it gives the shape.

    Args:
        mean, std: The mean and the standard deviation, as numbers or tensors.
        shape: The sizes, which are needed if both are numbers.

    >>> paddle.normal(0.0, 0.02, [2, 3]).shape
    [2, 3]
    """
    tensors = [each for each in (mean, std) if isinstance(each, Tensor)]
    if tensors:
        return randn_like(sum(tensors[1:], tensors[0])) * std + mean
    if shape is None:
        raise ValueError("normal: shape is needed when neither mean nor std is a tensor.")
    moments = _floats("normal", mean=mean, std=std)
    return normal_op(next_key(), _template("normal", shape), *moments, dtype_or_default(None))


def gaussian(
    shape: IntsLike,
    mean: float = 0.0,
    std: float = 1.0,
    seed: int = 0,
    dtype: DTypeLike | None = None,
    name: str | None = None,
) -> Tensor:
    """Draw from one normal distribution. A ``seed`` other than 0 replaces the random state."""
    moments = _floats("gaussian", mean=mean, std=std)
    return normal_op(key_for(seed), _template("gaussian", shape), *moments, dtype_or_default(dtype))


@method
def normal_(x: Tensor, mean: float = 0.0, std: float = 1.0, name: str | None = None) -> Tensor:
    """Fill ``x`` from a normal distribution, and return it."""
    moments = _floats("normal_", mean=mean, std=std)
    return fill_inplace("normal_", x, normal_op(next_key(), x, *moments, x.dtype))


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
    return fill_inplace("log_normal_", x, normal_(ones_like(x), mean, std).exp())


def randn(shape: IntsLike, dtype: DTypeLike | None = None, name: str | None = None) -> Tensor:
    """Draw from the normal distribution with mean 0 and variance 1.

    Args:
        shape: The sizes, as a list or a tensor.
        dtype: By default that of `get_default_dtype`.

    >>> paddle.randn([2, 3]).shape
    [2, 3]
    """
    return normal_op(next_key(), _template("randn", shape), 0.0, 1.0, dtype_or_default(dtype))


standard_normal = randn


def randn_like(x: Tensor, dtype: DTypeLike | None = None, name: str | None = None) -> Tensor:
    """Draw as `randn` does, in the shape of ``x``."""
    return normal_op(next_key(), x, 0.0, 1.0, dtype_like("randn_like", x, dtype))


def _accepted_normals(xp: Xp, generator: Any, count: int, a: float, b: float) -> Array:
    """Make ``count`` tries at a standard normal in [a, b], and return the good ones.

    The proposals are Robert's (1995), of which about half or more are accepted for any bounds.
    """
    if b <= 0:
        return -_accepted_normals(xp, generator, count, -b, -a)
    if a < 0 and b - a >= math.sqrt(2 * math.pi):
        z = generator.standard_normal(count)
        return z[(a <= z) & (z <= b)]
    if a < 0:
        peak, z = 0.0, a + (b - a) * generator.random(count)
    else:
        peak = a / 2 + math.hypot(a / 2, 1)
        z = a - xp.log1p(generator.random(count) * math.expm1(peak * (a - b))) / peak
    return z[generator.random(count) < xp.exp(-((z - peak) ** 2) / 2)]


def _infer_truncated_normal(
    key: Spec, like: Spec, mean: float, std: float, low: float, high: float, dtype: DType
) -> Spec:
    if not (std > 0 and (low - mean) / std < (high - mean) / std):
        raise ValueError(
            f"mean is {mean}, std is {std} and the bounds are {low} and {high}, but std must be "
            "positive and the lower bound less than the upper."
        )
    return _random_spec(like, dtype)


@op(infer=_infer_truncated_normal, constants=["like"])
def truncated_normal_op(
    xp: Xp, key: Array, like: Array, mean: float, std: float, low: float, high: float, dtype: DType
) -> Array:
    generator, draws, filled = generator_for(xp, key), xp.empty(like.size, _precision(dtype)), 0
    while filled < like.size:
        z = _accepted_normals(
            xp, generator, like.size - filled, (low - mean) / std, (high - mean) / std
        )
        draws[filled : filled + z.size] = xp.clip(mean + std * z, low, high)
        filled += z.size
    return draws.reshape(like.shape)


def truncated_normal(
    shape: IntsLike,
    mean: float = 0.0,
    std: float = 1.0,
    low: float = -2.0,
    high: float = 2.0,
    dtype: DTypeLike | None = None,
    seed: int = 0,
) -> Tensor:
    """Draw from the part of a normal distribution between the values ``low`` and ``high``."""
    numbers = _floats("truncated_normal", mean=mean, std=std, low=low, high=high)
    like = _template("truncated_normal", shape)
    return truncated_normal_op(key_for(seed), like, *numbers, dtype_or_default(dtype))


@op(infer=lambda key, like: _random_spec(like, like.dtype), constants=["like"])
def exponential_op(xp: Xp, key: Array, like: Array) -> Array:
    return generator_for(xp, key).standard_exponential(like.shape, like.dtype)


@method
def exponential_(x: Tensor, lam: float = 1.0, name: str | None = None) -> Tensor:
    """Fill ``x`` from the exponential distribution with rate ``lam``, and return it."""
    if not lam > 0:
        raise ValueError(f"exponential_: lam is {lam}, but must be greater than 0.")
    return fill_inplace("exponential_", x, exponential_op(next_key(), x) / lam)


def _infer_randint(key: Spec, like: Spec, low: int, last: int, dtype: DType) -> Spec:
    if certainly(low > last):
        raise ValueError(f"low is {low}, but must be less than high, which is {last + 1}.")
    if dtype.kind is Kind.INTEGER and is_known(low, last):
        as_element("randint", "low", low, dtype)
        as_element("randint", "high - 1", last, dtype)
    return Spec(like.shape, dtype)


@op(infer=_infer_randint, constants=["like"])
def randint_op(xp: Xp, key: Array, like: Array, low: int, last: int, dtype: DType) -> Array:
    return generator_for(xp, key).integers(low, last, like.shape, endpoint=True)


def _integers(like: Tensor, low: IntLike, high: IntLike | None, dtype: DType) -> Tensor:
    if high is None:
        low, high = 0, low
    bounds = (
        as_int("randint", "low", low),
        as_int("randint", "high", as_operand(as_int("randint", "high", high)) - 1),
    )
    return randint_op(next_key(), like, *bounds, dtype)


def randint(
    low: IntLike = 0,
    high: IntLike | None = None,
    shape: IntsLike = (1,),
    dtype: DTypeLike | None = None,
    name: str | None = None,
) -> Tensor:
    """Draw integers uniformly from [low, high), or without ``high`` from [0, low)."""
    wanted = DType.INT64 if dtype is None else as_dtype(dtype)
    return _integers(_template("randint", shape), low, high, wanted)


def randint_like(
    x: Tensor,
    low: IntLike = 0,
    high: IntLike | None = None,
    dtype: DTypeLike | None = None,
    name: str | None = None,
) -> Tensor:
    """Draw as `randint` does, in the shape and by default the dtype of ``x``."""
    return _integers(x, low, high, dtype_like("randint_like", x, dtype))


def _infer_randperm(key: Spec, n: int, dtype: DType) -> Spec:
    if certainly(n < 0):
        raise ValueError(f"n is {n}, but must be at least 0.")
    if is_known(n):
        as_element("randperm", "n - 1", max(n - 1, 0), dtype)
    return Spec([n], dtype)


@op(infer=_infer_randperm)
def randperm_op(xp: Xp, key: Array, n: int, dtype: DType) -> Array:
    # Sorting values is several times faster than argsort, so each carries its position in its
    # lowest bits. That gives the same order unless two draws differ only there.
    mask, order, draws = (1 << n.bit_length()) - 1, xp.arange(n), generator_for(xp, key).random(n)
    # In place, since the page faults of a new array cost more than a pass over it.
    draws *= 2.0**63
    keys = draws.astype(xp.int64)
    keys &= ~mask
    keys |= order
    keys.sort()
    keys ^= xp.bitwise_and(keys, mask, out=order)
    return draws.argsort() if (keys[1:] == keys[:-1]).any() else order


def randperm(n: IntLike, dtype: DTypeLike = "int64", name: str | None = None) -> Tensor:
    """Return the integers from 0 to ``n - 1`` in a random order."""
    return randperm_op(next_key(), as_int("randperm", "n", n), as_dtype(dtype))


def _require_all(x: Array, is_valid: Array, rule: str) -> None:
    if not is_valid.all():
        raise ValueError(f"{rule}, but one is {x[~is_valid][0]}.")


def _infer_from_parameters(key: Spec, x: Spec) -> Spec:
    require_kind(FLOATING, x=x)
    return x


@op(infer=_infer_from_parameters, constants=["x"])
def bernoulli_op(xp: Xp, key: Array, x: Array) -> Array:
    _require_all(x, (x >= 0) & (x <= 1), "a probability must be in [0, 1]")
    return generator_for(xp, key).random(x.shape) < x


@method
def bernoulli(x: Tensor, p: Tensor | float | None = None, name: str | None = None) -> Tensor:
    """Draw 1 with the probabilities in ``x``, or with ``p`` in its shape, and otherwise 0."""
    if p is None:
        return bernoulli_op(next_key(), x)
    probabilities = p.expand_as(x) if isinstance(p, Tensor) else full_like(x, p, DType.FLOAT64)
    return bernoulli_op(next_key(), probabilities).astype(x.dtype)


@method
def bernoulli_(x: Tensor, p: Tensor | float = 0.5, name: str | None = None) -> Tensor:
    """Fill ``x`` with 1 with probability ``p`` and otherwise 0, and return it."""
    return fill_inplace("bernoulli_", x, bernoulli(x, p))


@op(infer=_infer_from_parameters, constants=["x"])
def poisson_op(xp: Xp, key: Array, x: Array) -> Array:
    _require_all(x, (x >= 0) & (x < 2.0**62), "a rate must be in [0, 2**62)")
    return generator_for(xp, key).poisson(x)


def poisson(x: Tensor, name: str | None = None) -> Tensor:
    """Draw from the Poisson distributions with the rates in ``x``."""
    return poisson_op(next_key(), x)


def _infer_multinomial(key: Spec, x: Spec, count: int, replacement: bool) -> Spec:
    require_kind(FLOATING, x=x)
    if x.ndim not in (1, 2):
        raise ValueError(f"x has shape {x.shape}, but must have one or two dimensions.")
    if certainly(count < 1):
        raise ValueError(f"num_samples is {count}, but must be at least 1.")
    return Spec([*x.shape[:-1], count], DType.INT64)


@op(infer=_infer_multinomial)
def multinomial_op(xp: Xp, key: Array, x: Array, count: int, replacement: bool) -> Array:
    _require_all(x, (x >= 0) & xp.isfinite(x), "a weight must be finite and at least 0")
    rows, generator = xp.atleast_2d(x), generator_for(xp, key)
    needed = 1 if replacement else count
    if len(rows) and (available := (rows > 0).sum(1).min()) < needed:
        raise ValueError(
            f"a row of x has {available} positive weights, but num_samples={count} with "
            f"replacement={replacement} needs {needed}."
        )
    if replacement or count == 1:
        totals = rows.cumsum(1, xp.float64)
        targets = generator.random((len(rows), count)) * totals[:, -1:]
        chosen = xp.empty(targets.shape, xp.int64)
        for row, (total, target) in enumerate(zip(totals, targets, strict=True)):
            chosen[row] = total.searchsorted(target, "right")
    else:
        # Exponential clocks with these rates ring in the order of draws without replacement.
        chosen = (generator.standard_exponential(rows.shape) / rows).argsort(1)[:, :count]
    return chosen.reshape(*x.shape[:-1], count)


@method
def multinomial(
    x: Tensor, num_samples: IntLike = 1, replacement: bool = False, name: str | None = None
) -> Tensor:
    """Draw indices into each row of ``x``, with probabilities in proportion to its elements."""
    count = as_int("multinomial", "num_samples", num_samples)
    return multinomial_op(next_key(), x, count, bool(replacement))


@op(
    infer=lambda _, n, p: Spec(broadcast_shapes(n.shape, p.shape), DType.INT64),
    constants=["count", "prob"],
)
def binomial_op(xp: Xp, key: Array, count: Array, prob: Array) -> Array:
    _require_all(prob, (prob >= 0) & (prob <= 1), "a probability must be in [0, 1]")
    _require_all(count, (count >= 0) & (count < 2.0**62), "a count must be in [0, 2**62)")
    return generator_for(xp, key).binomial(count.astype("int64"), prob)


def binomial(count: Tensor, prob: Tensor, name: str | None = None) -> Tensor:
    """Draw the number of successes in ``count`` trials that each have the probability ``prob``."""
    return binomial_op(next_key(), count, prob)


@op(infer=_infer_from_parameters)
def standard_gamma_op(xp: Xp, key: Array, x: Array) -> Array:
    _require_all(x, x >= 0, "a concentration must be at least 0")
    return xp.maximum(generator_for(xp, key).standard_gamma(x), xp.finfo(x.dtype).tiny)


@standard_gamma_op.gradient("x")
def _(grad: Tensor, x: Tensor, out: Tensor) -> Tensor:
    # A draw moves so that its quantile stays (Figurnov et al., 2018). The CDF's slope in the
    # concentration has no closed form, and a central difference in float64 gives nine digits.
    a, y = x.detach().astype("float64"), out.detach().astype("float64")
    step = 1e-5 * a.minimum(a.sqrt())
    slope = (gammainc(a + step, y) - gammainc(a - step, y)) / (2 * step)
    return grad * (-slope * (lgamma(a) + y - (a - 1) * y.log()).exp()).astype(x.dtype)


def differentiable_gamma(x: Tensor) -> Tensor:
    """Do `standard_gamma`, and let gradients reach the concentrations."""
    return standard_gamma_op(next_key(), x)


def standard_gamma(x: Tensor, name: str | None = None) -> Tensor:
    """Draw from the gamma distributions of scale 1 with the concentrations ``x``."""
    return differentiable_gamma(x.detach())


@method
def cauchy_(x: Tensor, loc: float = 0, scale: float = 1, name: str | None = None) -> Tensor:
    """Fill ``x`` from a Cauchy distribution, and return it."""
    return fill_inplace("cauchy_", x, ((rand_like(x) - 0.5) * math.pi).tan() * scale + loc)


@method
def geometric_(x: Tensor, probs: Tensor | float, name: str | None = None) -> Tensor:
    """Fill ``x`` with waiting times whose whole part counts the failures before a success."""
    probabilities = ones_like(x) * probs
    probabilities = checked(
        probabilities,
        (probabilities > 0) & (probabilities <= 1),
        "geometric_: probs is {}, not in (0, 1].",
    )
    return fill_inplace("geometric_", x, (-rand_like(x)).log1p() / (-probabilities).log1p())


@method
def random_(x: Tensor, from_: int = 0, to: int | None = None) -> Tensor:
    """Fill ``x`` with integers in ``[from_, to)``, in ``[0, from_)``, or of any size it holds."""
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
    return fill_inplace("random_", x, randint_like(x, from_, to))
