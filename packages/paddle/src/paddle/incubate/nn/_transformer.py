"""A transformer's encoder layer, with the parameters that Paddle's fused one has."""

from __future__ import annotations

from typing import Any

from paddle._refusals import refuse
from paddle.incubate.nn import _transformer_functions as functions
from sampan.core import Tensor
from sampan.nn import Layer
from sampan.nn.initializer import Constant
from sampan.nn.parameters import ParamAttrLike as Attr


def _norm_parameters(layer: Layer, size: int, scale: Attr, bias: Attr, is_used: bool = True) -> Any:
    if not is_used:
        return None, None
    ones = layer.create_parameter([size], scale, default_initializer=Constant(1.0))
    return ones, layer.create_parameter([size], bias, is_bias=True)


class FusedBiasDropoutResidualLayerNorm(Layer):
    """Computes `fused_bias_dropout_residual_layer_norm`."""

    def __init__(
        self,
        embed_dim: int,
        dropout_rate: float = 0.5,
        weight_attr: Attr = None,
        bias_attr: Attr = None,
        epsilon: float = 1e-5,
        name: str | None = None,
    ) -> None:
        super().__init__()
        self.embed_dim, self.dropout_rate, self._epsilon = embed_dim, dropout_rate, epsilon
        self.linear_bias = self.create_parameter([embed_dim], bias_attr, is_bias=True)
        self.ln_scale, self.ln_bias = _norm_parameters(self, embed_dim, weight_attr, bias_attr)

    def forward(self, x: Tensor, residual: Tensor) -> Tensor:
        """Add ``x`` to ``residual``, and normalize."""
        parameters = self.linear_bias, self.ln_scale, self.ln_bias
        return functions.fused_bias_dropout_residual_layer_norm(
            x, residual, *parameters, self.dropout_rate, self._epsilon, self.training
        )


class FusedMultiHeadAttention(Layer):
    """Computes `fused_multi_head_attention`."""

    def __init__(
        self,
        embed_dim: int,
        num_heads: int,
        dropout_rate: float = 0.5,
        attn_dropout_rate: float = 0.5,
        kdim: int | None = None,
        vdim: int | None = None,
        normalize_before: bool = False,
        need_weights: bool = False,
        qkv_weight_attr: Attr = None,
        qkv_bias_attr: Attr = None,
        linear_weight_attr: Attr = None,
        linear_bias_attr: Attr = None,
        pre_ln_scale_attr: Attr = None,
        pre_ln_bias_attr: Attr = None,
        ln_scale_attr: Attr = None,
        ln_bias_attr: Attr = None,
        epsilon: float = 1e-5,
        nranks: int = 1,
        ring_id: int = -1,
        transpose_qkv_wb: bool = False,
        name: str | None = None,
    ) -> None:
        super().__init__()
        op = type(self).__name__
        functions.require_one_rank(op, ring_id, nranks)
        if need_weights or {kdim, vdim} - {None, embed_dim}:
            refuse(op, f"{need_weights=}, {kdim=} and {vdim=} in fused attention")
        if num_heads <= 0 or embed_dim % num_heads:
            raise ValueError(f"{op}: {num_heads} heads cannot share {embed_dim} features.")
        self.embed_dim, self.num_heads, self.head_dim = embed_dim, num_heads, embed_dim // num_heads
        self.dropout_rate, self.attn_dropout_rate = dropout_rate, attn_dropout_rate
        self.normalize_before, self.transpose_qkv_wb = normalize_before, transpose_qkv_wb
        self._epsilon = epsilon
        outputs = [3 * embed_dim] if transpose_qkv_wb else [3, num_heads, self.head_dim]
        shape = [embed_dim, *outputs] if transpose_qkv_wb else [*outputs, embed_dim]
        self.qkv_weight = self.create_parameter(shape, qkv_weight_attr)
        self.qkv_bias = self.create_parameter(outputs, qkv_bias_attr, is_bias=True)
        self.linear_weight = self.create_parameter([embed_dim] * 2, linear_weight_attr)
        self.linear_bias = self.create_parameter([embed_dim], linear_bias_attr, is_bias=True)
        self.pre_ln_scale, self.pre_ln_bias = _norm_parameters(
            self, embed_dim, pre_ln_scale_attr, pre_ln_bias_attr, normalize_before
        )
        self.ln_scale, self.ln_bias = _norm_parameters(
            self, embed_dim, ln_scale_attr, ln_bias_attr, not normalize_before
        )

    def forward(
        self,
        query: Tensor,
        key: Tensor | None = None,
        value: Tensor | None = None,
        attn_mask: Tensor | None = None,
        cache: Tensor | None = None,
    ) -> Any:
        """Let ``query`` attend to itself."""
        if any(each is not None and each is not query for each in (key, value)):
            refuse(type(self).__name__, "a key or a value other than the query in fused attention")
        return functions.fused_multi_head_attention(
            query,
            self.qkv_weight,
            self.linear_weight,
            self.normalize_before,
            self.pre_ln_scale,
            self.pre_ln_bias,
            self.ln_scale,
            self.ln_bias,
            self._epsilon,
            self.qkv_bias,
            self.linear_bias,
            cache,
            attn_mask,
            self.dropout_rate,
            self.attn_dropout_rate,
            self._epsilon,
            self.training,
            num_heads=self.num_heads,
            transpose_qkv_wb=self.transpose_qkv_wb,
        )


class FusedFeedForward(Layer):
    """Computes `fused_feedforward`."""

    def __init__(
        self,
        d_model: int,
        dim_feedforward: int,
        dropout_rate: float = 0.1,
        epsilon: float = 1e-5,
        activation: str = "relu",
        act_dropout_rate: float | None = None,
        normalize_before: bool = False,
        linear1_weight_attr: Attr = None,
        linear1_bias_attr: Attr = None,
        linear2_weight_attr: Attr = None,
        linear2_bias_attr: Attr = None,
        ln1_scale_attr: Attr = None,
        ln1_bias_attr: Attr = None,
        ln2_scale_attr: Attr = None,
        ln2_bias_attr: Attr = None,
        nranks: int = 1,
        ring_id: int = -1,
        name: str | None = None,
    ) -> None:
        super().__init__()
        functions.require_one_rank(type(self).__name__, ring_id, nranks)
        rates = dropout_rate if act_dropout_rate is None else act_dropout_rate, dropout_rate
        self._settings: Any = (*rates, activation, epsilon, epsilon, normalize_before)
        sizes = [d_model, dim_feedforward]
        self._linear1_weight = self.create_parameter(sizes, linear1_weight_attr)
        self._linear1_bias = self.create_parameter(sizes[1:], linear1_bias_attr, is_bias=True)
        self._linear2_weight = self.create_parameter(sizes[::-1], linear2_weight_attr)
        self._linear2_bias = self.create_parameter(sizes[:1], linear2_bias_attr, is_bias=True)
        self._ln1_scale, self._ln1_bias = _norm_parameters(
            self, d_model, ln1_scale_attr, ln1_bias_attr, normalize_before
        )
        self._ln2_scale, self._ln2_bias = _norm_parameters(
            self, d_model, ln2_scale_attr, ln2_bias_attr, not normalize_before
        )

    def forward(self, src: Tensor, cache: Any = None) -> Tensor:
        """Map each position on its own, so that ``cache`` has no bearing."""
        maps = self._linear1_weight, self._linear2_weight, self._linear1_bias, self._linear2_bias
        norms = self._ln1_scale, self._ln1_bias, self._ln2_scale, self._ln2_bias
        arguments: Any = (*maps, *norms, *self._settings, self.training)
        return functions.fused_feedforward(src, *arguments)


class FusedTransformerEncoderLayer(Layer):
    """Self-attention and a feed-forward network. An attribute may be a pair, with one for each."""

    def __init__(
        self,
        d_model: int,
        nhead: int,
        dim_feedforward: int,
        dropout_rate: float = 0.1,
        activation: str = "relu",
        attn_dropout_rate: float | None = None,
        act_dropout_rate: float | None = None,
        normalize_before: bool = False,
        weight_attr: Any = None,
        bias_attr: Any = None,
    ) -> None:
        super().__init__()
        self.normalize_before = normalize_before
        first, second = zip(
            *(
                attr if isinstance(attr, (list, tuple)) else [attr] * 2
                for attr in (weight_attr, bias_attr)
            ),
            strict=True,
        )
        rates = dropout_rate, dropout_rate if attn_dropout_rate is None else attn_dropout_rate
        self.fused_attn = FusedMultiHeadAttention(
            d_model, nhead, *rates, None, None, normalize_before, False, *first * 4
        )
        settings = dropout_rate, 1e-5, activation, act_dropout_rate, normalize_before
        self.ffn = FusedFeedForward(d_model, dim_feedforward, *settings, *second * 2)

    def forward(self, src: Tensor, src_mask: Tensor | None = None, cache: Any = None) -> Any:
        """Return the output, and given a cache, the longer cache too."""
        attended = self.fused_attn(src, attn_mask=src_mask, cache=cache)
        return self.ffn(attended) if cache is None else (self.ffn(attended[0]), attended[1])
