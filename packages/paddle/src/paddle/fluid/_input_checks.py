"""What Paddle 1.8 refuses while it builds a program: other things than variables, and some dtypes.

The ops below would convert many of these, and so hide a mistake such as ids given to `mean`.
"""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable, Mapping, Sequence
from types import NoneType
from typing import Any, NamedTuple

import numpy as np

from sampan.core import DType, Tensor
from sampan.core.dtypes import Kind

__all__ = ["check_inputs"]

# Each word is a layer, which stands for its first input, or a layer and an input.
_FLOATS = """
    accuracy acos add_position_encoding addmm:x addmm:y affine_channel affine_grid asin atan auc
    batch_norm beam_search:pre_scores beam_search:scores bpr_loss brelu ceil center_loss
    clip_by_norm conv2d conv3d cos cos_sim cos_sim:Y crf_decoding cross_entropy deformable_conv
    deformable_conv:offset dist dist:y dropout dynamic_gru dynamic_lstm dynamic_lstmp elu erf floor
    fsp_matrix fsp_matrix:y gelu grid_sampler grid_sampler:grid group_norm gru_unit gru_unit:hidden
    hard_shrink hard_sigmoid hard_swish hsigmoid huber_loss huber_loss:label im2sequence inplace_abn
    instance_norm kldiv_loss kldiv_loss:target l2_normalize label_smooth layer_norm leaky_relu
    linear_chain_crf log log1p log_loss log_loss:label log_softmax logsigmoid logsumexp lrn lstm
    lstm:init_c lstm:init_h lstm_unit lstm_unit:cell_t_prev lstm_unit:hidden_t_prev margin_rank_loss
    matmul matmul:y maxout mean mish mse_loss mse_loss:label mul mul:y nce npair_loss
    npair_loss:positive pixel_shuffle prelu rank_loss rank_loss:left rank_loss:right reciprocal relu
    relu6 round row_conv rsqrt selu sequence_conv sequence_pool sequence_softmax sigmoid
    sigmoid_cross_entropy_with_logits sign similarity_focus sin smooth_l1 smooth_l1:y soft_relu
    softmax softplus softshrink softsign spectral_norm sqrt square_error_cost
    square_error_cost:label stanh swish tanh tanh_shrink teacher_student_sigmoid_loss
    teacher_student_sigmoid_loss:label temporal_shift thresholded_relu unfold warpctc
"""
_NUMBERS = """
    abs adaptive_pool2d adaptive_pool3d addcmul addcmul:tensor1 addcmul:tensor2 diag_embed dice_loss
    dot dot:y elementwise_add elementwise_add:y elementwise_div elementwise_div:y
    elementwise_floordiv elementwise_floordiv:y elementwise_max elementwise_max:y elementwise_min
    elementwise_min:y elementwise_mod elementwise_mod:y elementwise_mul elementwise_mul:y
    elementwise_pow elementwise_pow:y elementwise_sub elementwise_sub:y exp increment isfinite kron
    kron:y npair_loss:labels pad pad2d pad_constant_like:y pow reduce_mean sequence_expand
    sequence_expand_as sequence_pad sequence_reshape sequence_scatter sequence_slice sequence_unpad
    space_to_depth square trace unique unique_with_counts
"""
_IDS = """
    beam_search center_loss:label chunk_eval chunk_eval:label dice_loss:label edit_distance
    edit_distance:label embedding gather_tree gather_tree:parents hash hsigmoid:label
    index_sample:index index_select:index linear_chain_crf:label mean_iou mean_iou:label nce:label
    one_hot sequence_enumerate sequence_scatter:index sequence_slice:length sequence_slice:offset
    sequence_unpad:length shard_index warpctc:label
"""
_TRUTHS = "reduce_all reduce_any"
# These layers take no half precision.
_FULL_PRECISION = """
    addcmul clip_by_norm cos_sim dice_loss dist dynamic_gru dynamic_lstm dynamic_lstmp group_norm
    gru_unit hsigmoid huber_loss im2sequence increment inplace_abn instance_norm kldiv_loss
    l2_normalize label_smooth linear_chain_crf log log1p log_loss logsumexp lrn lstm_unit
    margin_rank_loss maxout mish mse_loss nce pad_constant_like pixel_shuffle prelu rank_loss
    row_conv selu sequence_conv sequence_expand sequence_expand_as sequence_pool sequence_reshape
    sequence_slice sequence_softmax sequence_unpad similarity_focus smooth_l1 spectral_norm
    square_error_cost teacher_student_sigmoid_loss temporal_shift unfold unique unique_with_counts
"""

_FLOAT_TYPES = [dtype for dtype in DType if dtype.kind is Kind.FLOATING]
_ALLOWED = {
    word: [
        x for x in dtypes if not (x.is_half and word.partition(":")[0] in _FULL_PRECISION.split())
    ]
    for words, dtypes in [
        (_FLOATS, _FLOAT_TYPES),
        (_NUMBERS, [*_FLOAT_TYPES, DType.INT32, DType.INT64]),
        (_IDS, [DType.INT32, DType.INT64]),
        (_TRUTHS, [DType.BOOL]),
    ]
    for word in words.split()
}
# By annotation, what an argument may be. A variable as a flag would always count as true.
_TYPES: dict[str, tuple[type, ...]] = {
    "bool": (int, np.bool_, np.integer, NoneType),
    "bool | None": (int, np.bool_, np.integer, NoneType),
    "str": (str, NoneType),
    "Tensor": (Tensor,),
    "Tensor | None": (Tensor, NoneType),
}


class _Input(NamedTuple):
    position: int
    parameter: inspect.Parameter
    dtypes: Sequence[DType] | None


@functools.cache
def _inputs_of(layer: Callable[..., Any]) -> list[_Input]:
    return [
        _Input(at, each, _ALLOWED.get(f"{layer.__name__}:{each.name}" if at else layer.__name__))
        for at, each in enumerate(inspect.signature(layer).parameters.values())
        if each.annotation in _TYPES and each.name != "dtype"
    ]


def check_inputs(layer: Callable[..., Any], args: Sequence[Any], kwargs: Mapping[str, Any]) -> None:
    """Raise unless each tensor, flag and word is what ``layer`` annotates, in a fit dtype."""
    for position, parameter, dtypes in _inputs_of(layer):
        if position >= len(args) and parameter.name not in kwargs:
            continue
        x = args[position] if position < len(args) else kwargs[parameter.name]
        if not isinstance(x, _TYPES[parameter.annotation]):
            raise TypeError(
                f"{layer.__name__}: {parameter.name} is of type {type(x).__name__}, but must be of "
                f"type {parameter.annotation.replace('Tensor', 'Variable')}."
            )
        if dtypes is not None and isinstance(x, Tensor) and x.dtype not in dtypes:
            raise TypeError(
                f"{layer.__name__}: {parameter.name} is {x.dtype.label}, but must be one of "
                f"{', '.join(dtype.label for dtype in dtypes)}. Convert it with cast."
            )
