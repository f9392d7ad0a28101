"""Automatic mixed precision: which ops compute in half precision, and which must not."""

from __future__ import annotations

import contextlib
import dataclasses
import threading
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from sampan.core import DType, Tensor
from sampan.core.arguments import as_list
from sampan.core.dispatch.op import Op
from sampan.core.dispatch.traits import Trait
from sampan.core.dtypes import DTypeLike, as_dtype
from sampan.core.flags import mixes_precision
from sampan.core.state import preparing
from sampan.nn.layer import Layer, _convert
from sampan.nn.layers.norm import BatchNorm, BatchNormBase, LayerNorm, _InstanceNorm

__all__ = ["Policy", "auto_cast", "decorate", "get_autocast_dtype", "is_autocast_enabled"]

# Paddle's names for ops, less any "reduce_", "elementwise_" or "_v2", where they differ from ours.
_SPELLINGS = {
    "matmul": ("matmul", "linear", "activated_linear"),
    "mul": ("matmul", "linear", "activated_linear"),
    "conv2d": ("convolution",),
    "depthwise_conv2d": ("convolution",),
    "conv2d_transpose": ("convolution_transpose",),
    "pool2d": ("max_pool", "avg_pool"),
    "batch_norm": ("batch_norm", "frozen_batch_norm"),
    "lookup_table": ("embedding",),
    "cross_entropy": ("cross_entropy", "cross_entropy_along"),
    "softmax_with_cross_entropy": ("cross_entropy", "cross_entropy_along"),
    "instance_norm": ("group_norm",),
    "warpctc": ("ctc_loss",),
    "sigmoid_cross_entropy_with_logits": ("binary_cross_entropy",),
    "elementwise_mul": ("multiply",),
    "div": ("divide",),
    "sub": ("subtract",),
    "elementwise_max": ("maximum",),
    "elementwise_min": ("minimum",),
}


def _our_names(names: Iterable[str] | None) -> frozenset[str]:
    found: set[str] = set()
    for name in names or ():
        stem = name.removesuffix("_v2").removeprefix("reduce_").removeprefix("elementwise_")
        found.update(_SPELLINGS.get(name) or _SPELLINGS.get(stem) or [stem])
    return frozenset(found)


@dataclasses.dataclass(frozen=True)
class Policy:
    """The precision in which each op computes."""

    dtype: DType
    # The names of the ops that the user moved to half precision, and to float32.
    white_list: frozenset[str]
    black_list: frozenset[str]
    # Whether the ops that declare AUTOCAST_FLOAT32 get it.
    protects: bool
    # For the other ops. None keeps their inputs' dtype, or the wider of two.
    otherwise: DType | None

    @classmethod
    def of(
        cls,
        dtype: DTypeLike,
        level: str = "O1",
        white_list: Iterable[str] | None = None,
        black_list: Iterable[str] | None = None,
        promotes: bool = True,
    ) -> Policy:
        """Return the policy that the arguments of `auto_cast` describe."""
        wanted, level = as_dtype(dtype), str(level).upper()
        if not wanted.is_half:
            raise ValueError(f"amp: dtype is {dtype!r}, but must be 'float16' or 'bfloat16'.")
        if level not in ("O0", "OD", "O1", "O2"):
            raise ValueError(f"amp: level is {level!r}, but must be 'O0', 'OD', 'O1' or 'O2'.")
        if both := {*(white_list or ())} & {*(black_list or ())}:
            raise ValueError(f"amp: {min(both)} is in both the white list and the black list.")
        white, black = _our_names(white_list), _our_names(black_list)
        otherwise = {"OD": DType.FLOAT32, "O2": None if promotes else wanted}.get(level)
        return cls(wanted, white, black, level == "O1", otherwise)

    def dtype_for(self, op: Op[Any]) -> DType | None:
        """Return the dtype that the user's lists or the op's traits ask for, if any."""
        if op.name in self.black_list:
            return DType.FLOAT32
        if op.name in self.white_list or Trait.AUTOCAST_HALF in op.traits:
            return self.dtype
        return DType.FLOAT32 if self.protects and Trait.AUTOCAST_FLOAT32 in op.traits else None

    def __call__(self, op: Op[Any], arguments: Sequence[Any]) -> Sequence[Any]:
        """Return the arguments of a call, in the precision that the op is to compute in."""
        if Trait.AUTOCAST_EXEMPT in op.traits or any(each.is_mutated for each in op.parameters):
            return arguments
        arguments, present, mixable = op.adapt(arguments), set(), {self.dtype, DType.FLOAT32}
        op.map_inputs(lambda x, _: present.add(getattr(x, "dtype", None)), arguments)
        wanted = self.dtype_for(op) or self.otherwise
        if wanted is None:
            first = getattr(arguments[0], "dtype", None) if arguments else None
            if not mixable <= present or (
                Trait.AUTOCAST_MIXED in op.traits and first is self.dtype
            ):
                return arguments
            wanted = DType.FLOAT32
        return op.map_inputs(
            lambda x, _: x.astype(wanted) if isinstance(x, Tensor) and x.dtype in mixable else x,
            arguments,
        )


class _Current(threading.local):
    policy: Policy | None = None


_current = _Current()


@contextlib.contextmanager
def auto_cast(
    enable: bool = True,
    custom_white_list: Iterable[str] | None = None,
    custom_black_list: Iterable[str] | None = None,
    level: str = "O1",
    dtype: DTypeLike = "float16",
    use_promote: bool = True,
) -> Iterator[None]:
    """Compute the block's products, and the ops of the white list, in ``dtype``.

    Half precision only slows a CPU, so there this takes effect only under ``FLAGS_amp_on_cpu``.

    Args:
        enable: False turns casting off in the block.
        custom_white_list, custom_black_list: Names of more ops to run in ``dtype``, and in float32.
        level: At "O1" the ops that need range or digits compute in float32, and at "OD" all other
            ops do. At "O2" only the black list does. "O0" turns casting off.
        dtype: "float16" or "bfloat16".
        use_promote: An op that is given both precisions takes the wider, or at "O2" without this
            the narrower.

    >>> paddle.set_flags({"FLAGS_amp_on_cpu": True})
    >>> with paddle.amp.auto_cast(dtype="bfloat16"):
    ...     print(paddle.matmul(paddle.ones([2, 3]), paddle.ones([3, 1])).dtype)
    paddle.bfloat16
    """
    policy = Policy.of(dtype, level, custom_white_list, custom_black_list, use_promote)
    is_on = enable and level.upper() != "O0" and mixes_precision()
    previous, _current.policy = _current.policy, policy if is_on else None
    try:
        with preparing(_current.policy):
            yield
    finally:
        _current.policy = previous


def is_autocast_enabled(device_type: str | None = None) -> bool:
    """Return whether this thread's ops are being cast, which holds for all devices alike."""
    return _current.policy is not None


def get_autocast_dtype(device_type: str | None = None) -> str:
    """Return the name of the dtype that products compute in."""
    return (DType.FLOAT32 if _current.policy is None else _current.policy.dtype).label


def _narrow(model: Layer, dtype: DType, excluded: Sequence[Any]) -> None:
    kinds = (BatchNorm, BatchNormBase, LayerNorm, _InstanceNorm)
    kinds += tuple(each for each in excluded if isinstance(each, type))  # type: ignore[assignment]
    layers = model.sublayers(include_self=True)
    kept = [each for each in layers if isinstance(each, kinds) or each in excluded]
    spared = {param for layer in kept for param in layer.parameters()}
    for param in model.parameters():
        if param.dtype is DType.FLOAT32 and param not in spared:
            _convert(param, dtype)


def decorate(
    models: Any,
    optimizers: Any = None,
    level: str = "O1",
    dtype: DTypeLike = "float16",
    master_weight: bool | None = None,
    save_dtype: DTypeLike | None = None,
    master_grad: bool = False,
    excluded_layers: Any = None,
) -> Any:
    """Prepare for `auto_cast`, and return ``models``, with ``optimizers`` if there are any.

    At level "O2", parameters are converted to ``dtype``, except in norms and ``excluded_layers``.
    The optimizers keep float32 copies unless ``master_weight`` is False, and ``save_dtype`` is the
    dtype in ``state_dict``. With ``master_grad``, gradients are summed, clipped and applied in
    float32. Other levels need no preparation.
    """
    wanted = Policy.of(dtype, level).dtype
    for model in as_list(models):
        if not isinstance(model, Layer):
            raise TypeError(f"decorate: a model must be a Layer, not {type(model).__name__}.")
    if level.upper() == "O2" and mixes_precision():
        for model in as_list(models):
            _narrow(model, wanted, as_list(excluded_layers))
            for param in model.parameters() if master_grad else ():
                param._use_master_grad()
            if save_dtype is not None:
                model.register_state_dict_hook(_SavedAs(as_dtype(save_dtype)))
        for optimizer in as_list(optimizers):
            optimizer._multi_precision = master_weight is not False
    return models if optimizers is None else (models, optimizers)


@dataclasses.dataclass
class _SavedAs:
    dtype: DType

    def __call__(self, state: dict[str, Tensor]) -> None:
        for key, tensor in state.items():
            if tensor.dtype.is_floating_point and tensor.dtype is not self.dtype:
                state[key] = tensor.detach().astype(self.dtype)
                state[key].name = tensor.name
