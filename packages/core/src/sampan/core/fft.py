"""Discrete Fourier transforms.

``n`` and ``s`` cut or pad the signal. ``norm`` names the direction that divides by its length:
"backward", "forward", or "ortho" for the root in both. The forms ``r`` take real signals, and ``h``
Hermitian ones, of which half is given.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from sampan.core import DType, Tensor, ops
from sampan.core.arguments import as_axes, as_int, as_ints, as_operand, require_choice
from sampan.core.dispatch.op import Array, Xp, composite, op
from sampan.core.dispatch.shape_inference import Spec, any_below
from sampan.core.dtypes import DTypeLike, dtype_or_default
from sampan.core.ops.copy import row_major, unaliased, upcast_half
from sampan.core.ops.pad import pad_axes
from sampan.core.ops.sizes import fixed_size, size_of
from sampan.core.promotion import promote_types
from sampan.core.symbolic import certainly

__all__ = [
    "fft",
    "fft2",
    "fftfreq",
    "fftn",
    "fftshift",
    "hfft",
    "hfft2",
    "hfftn",
    "ifft",
    "ifft2",
    "ifftn",
    "ifftshift",
    "ihfft",
    "ihfft2",
    "ihfftn",
    "irfft",
    "irfft2",
    "irfftn",
    "rfft",
    "rfft2",
    "rfftfreq",
    "rfftn",
]

_NORMS = ("backward", "ortho", "forward")
_Sizes = Sequence[int] | None


def _infer_fourier(x: Spec, axis: int, inverse: bool, norm: str) -> Spec:
    if x.shape[axis] == 0:
        raise ValueError(f"x has shape {x.shape}, with nothing along axis {axis}.")
    return Spec(x.shape, promote_types(x.dtype, DType.COMPLEX64))


@op(infer=_infer_fourier)
def fourier_op(xp: Xp, x: Array, axis: int, inverse: bool, norm: str) -> Array:
    return (xp.fft.ifft if inverse else xp.fft.fft)(x, None, axis, norm)


@fourier_op.gradient("x")
def _(grad: Tensor, like_x: Tensor, axis: int, inverse: bool, norm: str) -> Tensor:
    # The transform's matrix is symmetric.
    return fourier_op(grad, axis, inverse, norm).astype(like_x.dtype)


def _resized(x: Tensor, axis: int, size: int | None) -> Tensor:
    if size is None or size == (own := fixed_size(x, axis)):
        return x
    pads = tuple((0, size if each == axis else 0) for each in range(x.ndim))
    is_long_enough = certainly(size < own)
    return ops.slice(x if is_long_enough else pad_axes(x, pads), [axis], [0], [size])


def _full_spectrum(half: Tensor, axis: int, size: int | None) -> Tensor:
    count = 2 * (size_of(half, axis) - 1) if size is None else as_operand(size)
    if isinstance(count, int) and count < 1:
        raise ValueError(f"irfft: x has shape {half.shape}, too short along axis {axis}. Give n.")
    half = half if size is None else _resized(half, axis, as_int("irfft", "n", count // 2 + 1))
    mirrored = ops.slice(half, [axis], [1], [(count + 1) // 2]).flip(axis).conj()
    return ops.concat([half, mirrored], axis)


def _weighted_conjugate(half: Tensor, inner_weight: float) -> Tensor:
    """Weigh the frequencies that stand for two in the full spectrum."""
    ends = half[..., :1], half[..., -1:]
    return ops.concat([ends[0], half[..., 1:-1] * inner_weight, ends[1]], -1).conj()


def _infer_rfft(x: Spec, scale: float, adjoint: bool) -> Spec:
    return Spec([*x.shape[:-1], x.shape[-1] // 2 + 1], promote_types(x.dtype, DType.COMPLEX64))


@composite(infer=_infer_rfft)
def rfft_op(x: Tensor, scale: float, adjoint: bool) -> Tensor:
    """Return ``scale`` times half the spectrum along the last axis, whose size is even.

    With ``adjoint``, this and `irfft_op` are each the gradient of the other.
    """
    half = fourier_op(x, x.ndim - 1, False, "backward")[..., : x.shape[-1] // 2 + 1] * scale
    return _weighted_conjugate(half, 2) if adjoint else half


@composite(infer=lambda x, *_: Spec([*x.shape[:-1], 2 * x.shape[-1] - 2], x.dtype.real))
def irfft_op(x: Tensor, scale: float, adjoint: bool) -> Tensor:
    """Return ``scale`` times the sum of the waves in half a spectrum, along the last axis."""
    full = _full_spectrum(_weighted_conjugate(x, 0.5) if adjoint else x, x.ndim - 1, None)
    return fourier_op(full, x.ndim - 1, True, "forward").real() * scale


@rfft_op.gradient("x")
def _(grad: Tensor, scale: float, adjoint: bool) -> Tensor:
    return irfft_op(grad, scale, not adjoint)


@irfft_op.gradient("x")
def _(grad: Tensor, scale: float, adjoint: bool) -> Tensor:
    return rfft_op(grad, scale, not adjoint)


def _half_transform(x: Tensor, kind: str, axis: int, size: int | None, norm: str) -> Tensor | None:
    """Transform between a real signal and half its spectrum, if its length is known and even."""
    is_inverse = kind == "ir"
    if size is None and (own := fixed_size(x, axis)) > 0:
        size = 2 * own - 2 if is_inverse else own
    dtype = DType.COMPLEX64 if is_inverse else DType.FLOAT32
    if type(size) is not int or size < 2 or size % 2 or x.dtype is not dtype or x.shape[axis] < 1:
        return None
    scale = size**-0.5 if norm == "ortho" else 1 / size if (norm == "backward") == is_inverse else 1
    lines = _resized(x, axis, size // 2 + 1 if is_inverse else size).swapaxes(axis, -1)
    return row_major((irfft_op if is_inverse else rfft_op)(lines, scale, False).swapaxes(axis, -1))


def _transform(name: str, x: Tensor, s: Any, axes: Any, norm: str) -> Tensor:
    require_choice(name, "norm", norm, _NORMS)
    sizes = None if s is None else as_ints(name, "the size", s)
    count = x.ndim if sizes is None else len(sizes)
    axes = as_axes(name, range(-count, 0) if axes is None else axes, x.ndim)
    if not axes or (sizes is not None and (len(sizes) != len(axes) or any_below(sizes, 1))):
        raise ValueError(f"{name}: the size {s} does not fit the axes {list(axes)} of {x.shape}.")
    *others, (last, size) = steps = list(zip(axes, sizes or [None] * len(axes), strict=True))
    kind, inverse = name.partition("fft")[0], name.startswith("i")
    if kind in ("r", "ih") and x.dtype.is_complex:
        raise TypeError(f"{name}: x has dtype {x.dtype.label}, but must be real.")
    x = upcast_half(x) if kind == "r" else x
    if kind == "r" and (half := _half_transform(x, kind, last, size, norm)) is not None:
        x, kind, steps = half, "", others
    for axis, length in others if kind in ("ir", "h") else steps:
        x = fourier_op(_resized(x, axis, length), axis, inverse, norm)
    if kind == "ir" and (signal := _half_transform(x, kind, last, size, norm)) is not None:
        return signal
    if kind in ("ir", "h"):
        return fourier_op(_full_spectrum(x, last, size), last, inverse, norm).real().clone()
    if kind in ("r", "ih"):
        return unaliased(ops.slice(x, [last], [0], [size_of(x, last) // 2 + 1]), x)
    return x


def _make_transforms(kind: str, what: str) -> list[Callable[..., Tensor]]:
    """Return one kind of transform along one axis, two, and any number."""

    def one(
        x: Tensor,
        n: int | None = None,
        axis: int = -1,
        norm: str = "backward",
        name: str | None = None,
    ) -> Tensor:
        return _transform(f"{kind}fft", x, n, axis, norm)

    def two(
        x: Tensor,
        s: _Sizes = None,
        axes: Sequence[int] = (-2, -1),
        norm: str = "backward",
        name: str | None = None,
    ) -> Tensor:
        if len(axes) != 2:
            raise ValueError(f"{kind}fft2: axes is {axes}, but must name two axes.")
        return _transform(f"{kind}fft2", x, s, axes, norm)

    def many(
        x: Tensor,
        s: _Sizes = None,
        axes: _Sizes = None,
        norm: str = "backward",
        name: str | None = None,
    ) -> Tensor:
        return _transform(f"{kind}fftn", x, s, axes, norm)

    forms: list[Callable[..., Tensor]] = [one, two, many]
    for form, suffix, where in zip(
        forms, ["", "2", "n"], ["an axis", "two axes", "axes"], strict=True
    ):
        form.__name__ = form.__qualname__ = f"{kind}fft{suffix}"
        form.__doc__ = f"Return {what} along {where}."
    return forms


fft, fft2, fftn = _make_transforms("", "the spectrum")
ifft, ifft2, ifftn = _make_transforms("i", "the signal of a spectrum")
rfft, rfft2, rfftn = _make_transforms("r", "half the spectrum of a real signal")
irfft, irfft2, irfftn = _make_transforms("ir", "the real signal of half a spectrum")
hfft, hfft2, hfftn = _make_transforms("h", "the real spectrum of half a Hermitian signal")
ihfft, ihfft2, ihfftn = _make_transforms("ih", "half the Hermitian signal of a real spectrum")


def _frequencies(name: str, steps: Tensor, n: int, d: float, dtype: DTypeLike | None) -> Tensor:
    if n < 1 or d == 0:
        raise ValueError(f"{name}: n is {n} and d is {d}, but n must be positive and d not 0.")
    return (steps.astype("float64") / (n * d)).astype(dtype_or_default(dtype))


def fftfreq(
    n: int, d: float = 1.0, dtype: DTypeLike | None = None, name: str | None = None
) -> Tensor:
    """Return the frequencies of `fft` for ``n`` samples that are ``d`` apart."""
    steps = ops.concat([ops.arange((n + 1) // 2), ops.arange(-(n // 2), 0)])
    return _frequencies("fftfreq", steps, n, d, dtype)


def rfftfreq(
    n: int, d: float = 1.0, dtype: DTypeLike | None = None, name: str | None = None
) -> Tensor:
    """Return the frequencies of `rfft` for ``n`` samples that are ``d`` apart."""
    return _frequencies("rfftfreq", ops.arange(n // 2 + 1), n, d, dtype)


def _shifted(name: str, x: Tensor, axes: Any, sign: int) -> Tensor:
    axes = as_axes(name, range(x.ndim) if axes is None else axes, x.ndim)
    return ops.roll(x, [sign * (size_of(x, axis) // 2) for axis in axes], axes)


def fftshift(x: Tensor, axes: _Sizes | int = None, name: str | None = None) -> Tensor:
    """Move the frequency 0 to the middle of the axes, by default all."""
    return _shifted("fftshift", x, axes, 1)


def ifftshift(x: Tensor, axes: _Sizes | int = None, name: str | None = None) -> Tensor:
    """Undo `fftshift`."""
    return _shifted("ifftshift", x, axes, -1)
