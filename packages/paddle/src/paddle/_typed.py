"""PyTorch's constructors of tensors of one dtype. Each takes data, or a few sizes."""

from collections.abc import Callable
from typing import Any

from sampan.core import Tensor, ops, to_tensor

__all__ = [
    "BFloat16Tensor",
    "BoolTensor",
    "ByteTensor",
    "CharTensor",
    "DoubleTensor",
    "FloatTensor",
    "HalfTensor",
    "IntTensor",
    "LongTensor",
    "ShortTensor",
]


def _of(dtype: str) -> Callable[..., Tensor]:
    def make(*data: Any) -> Tensor:
        if all(type(size) is int for size in data):
            return ops.zeros(data or [0], dtype)
        (values,) = data
        return to_tensor(values, dtype)

    return make


BoolTensor, ByteTensor, CharTensor = _of("bool"), _of("uint8"), _of("int8")
ShortTensor, IntTensor, LongTensor = _of("int16"), _of("int32"), _of("int64")
HalfTensor, BFloat16Tensor = _of("float16"), _of("bfloat16")
FloatTensor, DoubleTensor = _of("float32"), _of("float64")
