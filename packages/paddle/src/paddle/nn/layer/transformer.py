"""The Transformer's layers, and two helpers that libraries import."""

from typing import Any

from sampan.core import Tensor
from sampan.core.dtypes import DTypeLike, as_dtype
from sampan.nn.functional.attention import additive_mask
from sampan.nn.layers.attention import *
from sampan.nn.layers.transformer import *
from sampan.nn.layers.transformer import per_block


def _convert_attention_mask(attn_mask: Tensor | None, dtype: DTypeLike) -> Tensor | None:
    return None if attn_mask is None else additive_mask(attn_mask, as_dtype(dtype))


def _convert_param_attr_to_list(param_attr: Any, n: int) -> list[Any]:
    return per_block("param_attr", param_attr, n)
