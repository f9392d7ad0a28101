# Generated from the definitions by `nox -s stubs`. Do not edit.

from numpy.typing import NDArray
from sampan.core.dtypes import DTypeLike
from sampan.core.tensor import Tensor
from typing import Any
import builtins

TYPE_CHECKING: bool
from sampan.nn.functional.pooling import adaptive_avg_pool1d as adaptive_avg_pool1d
from sampan.nn.functional.pooling import adaptive_avg_pool2d as adaptive_avg_pool2d
from sampan.nn.functional.pooling import adaptive_avg_pool3d as adaptive_avg_pool3d
from sampan.nn.functional.loss.likelihood import adaptive_log_softmax_with_loss as adaptive_log_softmax_with_loss
from sampan.nn.functional.pooling import adaptive_max_pool1d as adaptive_max_pool1d
from sampan.nn.functional.pooling import adaptive_max_pool2d as adaptive_max_pool2d
from sampan.nn.functional.pooling import adaptive_max_pool3d as adaptive_max_pool3d
from sampan.nn.functional.vision import affine_grid as affine_grid
from sampan.nn.functional.dropout import alpha_dropout as alpha_dropout
from sampan.nn.functional.pooling import avg_pool1d as avg_pool1d
from sampan.nn.functional.pooling import avg_pool2d as avg_pool2d
from sampan.nn.functional.pooling import avg_pool3d as avg_pool3d
from sampan.nn.functional.norm import batch_norm as batch_norm
from sampan.nn.functional.linear import bilinear as bilinear
from sampan.nn.functional.loss.classification import binary_cross_entropy as binary_cross_entropy
from sampan.nn.functional.loss.classification import binary_cross_entropy_with_logits as binary_cross_entropy_with_logits
from sampan.nn.functional.activation import celu as celu
from sampan.nn.functional.vision import channel_shuffle as channel_shuffle
from paddle.nn.functional._sampled import class_center_sample as class_center_sample
from sampan.nn.functional.conv import conv1d as conv1d
from sampan.nn.functional.conv import conv1d_transpose as conv1d_transpose
from sampan.nn.functional.conv import conv2d as conv2d
from sampan.nn.functional.conv import conv2d_transpose as conv2d_transpose
from sampan.nn.functional.conv import conv3d as conv3d
from sampan.nn.functional.conv import conv3d_transpose as conv3d_transpose
from sampan.nn.functional.loss.margin import cosine_embedding_loss as cosine_embedding_loss
from sampan.nn.functional.distance import cosine_similarity as cosine_similarity
from sampan.nn.functional.loss.classification import cross_entropy as cross_entropy
from sampan.nn.functional.loss.ctc import ctc_loss as ctc_loss
from sampan.core.ops.manipulation import diag_embed as diag_embed
from sampan.nn.functional.loss.likelihood import dice_loss as dice_loss
from sampan.nn.functional.dropout import dropout as dropout
from sampan.nn.functional.dropout import dropout1d as dropout1d
from sampan.nn.functional.dropout import dropout2d as dropout2d
from sampan.nn.functional.dropout import dropout3d as dropout3d
from sampan.nn.functional.activation import elu as elu
def elu_(x: Tensor, alpha: float = ..., name: str | None = None) -> Tensor: 'Do `elu` in place, and return the edited tensor.'
from sampan.nn.functional.embedding import embedding as embedding
from sampan.nn.functional.dropout import feature_alpha_dropout as feature_alpha_dropout
from paddle.nn.functional import flash_attention as flash_attention
from paddle.nn.functional.flash_attention import flash_attn_qkvpacked as flash_attn_qkvpacked
flashmask_attention: Any
from sampan.nn.functional.vision import fold as fold
from sampan.nn.functional.pooling import fractional_max_pool2d as fractional_max_pool2d
from sampan.nn.functional.pooling import fractional_max_pool3d as fractional_max_pool3d
def gather_tree(ids: Tensor, parents: Tensor, name: str | None = None) -> Tensor: "Return the whole sequence of each of a beam search's last beams, by following its parents."
from sampan.nn.functional.loss.likelihood import gaussian_nll_loss as gaussian_nll_loss
from sampan.core.ops.nn.activation import gelu as gelu
from sampan.nn.functional.activation import glu as glu
from sampan.nn.functional.vision import grid_sample as grid_sample
from sampan.nn.functional.norm import group_norm as group_norm
from sampan.nn.functional.activation import gumbel_softmax as gumbel_softmax
from sampan.nn.functional.activation import hardshrink as hardshrink
from sampan.nn.functional.activation import hardsigmoid as hardsigmoid
def hardswish(x: Tensor, name: str | None = None) -> Tensor: 'Return ``x * relu6(x + 3) / 6``.'
def hardtanh(x: Tensor, min: float = ..., max: float = ..., name: str | None = None) -> Tensor: 'Limit ``x`` to ``[min, max]``. Unlike in `clip`, the bounds themselves pass no gradient.'
def hardtanh_(x: Tensor, min: float = ..., max: float = ..., name: str | None = None) -> Tensor: 'Do `hardtanh` in place, and return the edited tensor.'
from sampan.nn.functional.loss.margin import hinge_embedding_loss as hinge_embedding_loss
from sampan.nn.functional.loss.likelihood import hsigmoid_loss as hsigmoid_loss
from sampan.nn.functional.norm import instance_norm as instance_norm
from sampan.nn.functional.vision import interpolate as interpolate
from sampan.nn.functional.loss.classification import kl_div as kl_div
from sampan.nn.functional.loss.regression import l1_loss as l1_loss
from sampan.nn.functional.loss.classification import label_smooth as label_smooth
from sampan.nn.functional.norm import layer_norm as layer_norm
def leaky_relu(x: Tensor, negative_slope: float = ..., name: str | None = None) -> Tensor: 'Return ``x``, multiplied by ``negative_slope`` where it is negative.'
def leaky_relu_(x: Tensor, negative_slope: float = ..., name: str | None = None) -> Tensor: 'Do `leaky_relu` in place, and return the edited tensor.'
from sampan.nn.functional.linear import linear as linear
from sampan.nn.functional.norm import local_response_norm as local_response_norm
from sampan.nn.functional.loss.classification import log_loss as log_loss
from sampan.nn.functional.activation import log_sigmoid as log_sigmoid
from sampan.nn.functional.activation import log_softmax as log_softmax
def logsigmoid(x: Tensor, name: str | None = None) -> Tensor: 'Return ``log(sigmoid(x))``, exact even where the sigmoid underflows.'
from sampan.nn.functional.pooling import lp_pool1d as lp_pool1d
from sampan.nn.functional.pooling import lp_pool2d as lp_pool2d
from sampan.nn.functional.loss.margin import margin_cross_entropy as margin_cross_entropy
from sampan.nn.functional.loss.margin import margin_ranking_loss as margin_ranking_loss
from sampan.nn.functional.pooling import max_pool1d as max_pool1d
from sampan.nn.functional.pooling import max_pool2d as max_pool2d
from sampan.nn.functional.pooling import max_pool3d as max_pool3d
from sampan.nn.functional.pooling import max_unpool1d as max_unpool1d
from sampan.nn.functional.pooling import max_unpool2d as max_unpool2d
from sampan.nn.functional.pooling import max_unpool3d as max_unpool3d
from sampan.nn.functional.activation import maxout as maxout
from sampan.nn.functional.activation import mish as mish
from sampan.nn.functional.loss.regression import mse_loss as mse_loss
from sampan.nn.functional.loss.margin import multi_label_margin_loss as multi_label_margin_loss
from sampan.nn.functional.loss.margin import multi_label_soft_margin_loss as multi_label_soft_margin_loss
from sampan.nn.functional.loss.margin import multi_margin_loss as multi_margin_loss
from sampan.nn.functional.loss.classification import nll_loss as nll_loss
from sampan.nn.functional.norm import normalize as normalize
from sampan.nn.functional.loss.margin import npair_loss as npair_loss
from sampan.nn.functional.embedding import one_hot as one_hot
from sampan.nn.functional.padding import pad as pad
from sampan.nn.functional.distance import pairwise_distance as pairwise_distance
from sampan.core.ops.norms import pdist as pdist
from sampan.nn.functional.vision import pixel_shuffle as pixel_shuffle
from sampan.nn.functional.vision import pixel_unshuffle as pixel_unshuffle
from sampan.nn.functional.loss.likelihood import poisson_nll_loss as poisson_nll_loss
from sampan.nn.functional.activation import prelu as prelu
def relu(x: Tensor, name: str | None = None) -> Tensor: 'Return ``max(x, 0)``.'
from sampan.nn.functional.activation import relu6 as relu6
def relu_(x: Tensor, name: str | None = None) -> Tensor: 'Do `relu` in place, and return the edited tensor.'
from sampan.nn.functional.norm import rms_norm as rms_norm
from sampan.nn.functional.loss.ctc import rnnt_loss as rnnt_loss
from sampan.nn.functional.activation import rrelu as rrelu
from sampan.nn.functional.attention import scaled_dot_product_attention as scaled_dot_product_attention
from sampan.nn.functional.activation import selu as selu
from sampan.nn.functional.sequence import sequence_mask as sequence_mask
def sigmoid(x: Tensor | complex | NDArray[Any], name: str | None = None) -> Tensor: 'Return ``1 / (1 + exp(-x))``.'
from sampan.nn.functional.loss.likelihood import sigmoid_focal_loss as sigmoid_focal_loss
from sampan.nn.functional.activation import silu as silu
from sampan.nn.functional.loss.regression import smooth_l1_loss as smooth_l1_loss
from sampan.nn.functional.loss.margin import soft_margin_loss as soft_margin_loss
from sampan.nn.functional.activation import softmax as softmax
def softmax_(x: Tensor, axis: int = -1, dtype: DTypeLike | None = None, name: str | None = None) -> Tensor: 'Do `softmax` in place, and return the edited tensor.'
from sampan.nn.functional.loss.classification import softmax_with_cross_entropy as softmax_with_cross_entropy
from sampan.nn.functional.activation import softplus as softplus
from sampan.nn.functional.activation import softshrink as softshrink
from sampan.nn.functional.activation import softsign as softsign
from paddle.nn.functional._sampled import sparse_attention as sparse_attention
from sampan.nn.functional.loss.regression import square_error_cost as square_error_cost
from sampan.nn.functional.linear import swiglu as swiglu
from sampan.nn.functional.activation import swish as swish
def tanh(x: Tensor | complex | NDArray[Any], name: str | None = None) -> Tensor: 'Return the hyperbolic tangent of ``x``.'
def tanh_(x: Tensor | complex | NDArray[Any], name: str | None = None) -> Tensor: 'Do `tanh` in place, and return the edited tensor.'
from sampan.nn.functional.activation import tanhshrink as tanhshrink
from sampan.nn.functional.vision import temporal_shift as temporal_shift
from sampan.nn.functional.activation import thresholded_relu as thresholded_relu
def thresholded_relu_(x: Tensor, threshold: float = ..., value: float = ..., name: str | None = None) -> Tensor: 'Do `thresholded_relu` in place, and return the edited tensor.'
from sampan.nn.functional.loss.margin import triplet_margin_loss as triplet_margin_loss
from sampan.nn.functional.loss.margin import triplet_margin_with_distance_loss as triplet_margin_with_distance_loss
from sampan.nn.functional.vision import unfold as unfold
from sampan.nn.functional.vision import upsample as upsample
from sampan.nn.functional.padding import zeropad2d as zeropad2d
