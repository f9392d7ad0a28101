"""Helpers that libraries import to check arguments and to call custom ops."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from paddle._modes import in_dynamic_mode as in_dygraph_mode
from paddle.base import core
from paddle.base.framework import Variable, convert_np_dtype_to_dtype_, default_main_program
from paddle.base.layer_helper import LayerHelper
from sampan.core import Tensor
from sampan.core.dtypes import DTypeLike, as_dtype


def convert_dtype(dtype: DTypeLike) -> str:
    """Return the name of the NumPy dtype that ``Tensor.numpy`` gives."""
    return as_dtype(dtype).label.replace("bfloat16", "uint16")


def check_type(
    input: Any, input_name: str, expected_type: Any, op_name: str, extra_message: str = ""
) -> None:
    """Raise unless ``input`` is of ``expected_type``. Any tensor counts as a Variable."""
    is_tensor_wanted = issubclass(Variable, expected_type)
    if not isinstance(input, expected_type) and not (
        is_tensor_wanted and isinstance(input, Tensor)
    ):
        raise TypeError(
            f"{op_name}: {input_name} is a {type(input).__name__}, but must be {expected_type}. "
            f"{extra_message}"
        )


def check_dtype(
    input_dtype: DTypeLike,
    input_name: str,
    expected_dtype: Iterable[str],
    op_name: str,
    extra_message: str = "",
) -> None:
    """Raise unless ``input_dtype`` is among ``expected_dtype``."""
    if (
        as_dtype(input_dtype).label not in expected_dtype
        and convert_dtype(input_dtype) not in expected_dtype
    ):
        raise TypeError(
            f"{op_name}: {input_name} is {input_dtype}, but must be one of {expected_dtype}. "
            f"{extra_message}"
        )


def check_variable_and_dtype(
    input: Any,
    input_name: str,
    expected_dtype: Iterable[str],
    op_name: str,
    extra_message: str = "",
) -> None:
    """Do `check_type` for a tensor, and `check_dtype`."""
    check_type(input, input_name, Variable, op_name, extra_message)
    check_dtype(input.dtype, input_name, expected_dtype, op_name, extra_message)
