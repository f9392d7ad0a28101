"""The Transformer of Vaswani et al. (2017), and its parts."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

from sampan.core import Tensor, ops
from sampan.nn import functional
from sampan.nn.layer import Layer
from sampan.nn.layers.attention import MultiHeadAttention
from sampan.nn.layers.container import LayerList
from sampan.nn.layers.dropout import Dropout
from sampan.nn.layers.linear import Linear, linear_with_activation
from sampan.nn.layers.norm import LayerNorm
from sampan.nn.parameters import ParamAttrLike

__all__ = [
    "Transformer",
    "TransformerDecoder",
    "TransformerDecoderLayer",
    "TransformerEncoder",
    "TransformerEncoderLayer",
]

ACTIVATION_MODULES = [functional]
"""Where the name of an activation is looked up, in order."""

_Attrs: TypeAlias = ParamAttrLike | Sequence[ParamAttrLike]


def per_block(name: str, attrs: _Attrs, count: int) -> list[ParamAttrLike]:
    if not isinstance(attrs, Sequence) or isinstance(attrs, str):
        return [attrs] * count
    if len(attrs) != count:
        raise ValueError(f"{name} has {len(attrs)} items, but the layer has {count} blocks.")
    return list(attrs)


class _TransformerLayer(Layer):
    """Attention blocks and then a feed-forward one, each with a residual connection and a norm."""

    _attentions: tuple[str, ...]
    self_attn: MultiHeadAttention
    norm1: LayerNorm
    norm2: LayerNorm
    dropout1: Dropout
    dropout2: Dropout

    def __init__(
        self,
        d_model: int,
        nhead: int,
        dim_feedforward: int,
        dropout: float = 0.1,
        activation: str = "relu",
        attn_dropout: float | None = None,
        act_dropout: float | None = None,
        normalize_before: bool = False,
        weight_attr: _Attrs = None,
        bias_attr: _Attrs = None,
        layer_norm_eps: float = 1e-5,
    ) -> None:
        # A stack makes its other layers from the first one's arguments.
        config = {key: value for key, value in locals().items() if key not in ("self", "__class__")}
        super().__init__()
        homes = [module for module in ACTIVATION_MODULES if activation in dir(module)]
        if not homes:
            raise ValueError(
                f"{type(self).__name__}: activation is {activation!r}, but must name a function of "
                "nn.functional, such as 'relu' or 'gelu'."
            )
        self._config, self.normalize_before = config, normalize_before
        self.activation: Callable[[Tensor], Tensor] = getattr(homes[0], activation)
        blocks = len(self._attentions) + 1
        weights = per_block("weight_attr", weight_attr, blocks)
        biases = per_block("bias_attr", bias_attr, blocks)
        rate = dropout if attn_dropout is None else attn_dropout
        for name, weight, bias in zip(self._attentions, weights, biases, strict=False):
            attention = MultiHeadAttention(d_model, nhead, rate, weight_attr=weight, bias_attr=bias)
            self.add_sublayer(name, attention)
        self.linear1 = Linear(d_model, dim_feedforward, weights[-1], biases[-1])
        self.dropout = Dropout(dropout if act_dropout is None else act_dropout)
        self.linear2 = Linear(dim_feedforward, d_model, weights[-1], biases[-1])
        for number in range(1, blocks + 1):
            self.add_sublayer(f"norm{number}", LayerNorm(d_model, layer_norm_eps))
        for number in range(1, blocks + 1):
            self.add_sublayer(f"dropout{number}", Dropout(dropout))

    def _attend(
        self,
        block: tuple[Layer, Layer, Layer],
        x: Tensor,
        memory: Tensor | None,
        mask: Tensor | None,
        cache: Any,
    ) -> tuple[Tensor, Any]:
        """Run an attention block over ``memory``, or else ``x``. Also return the new cache."""
        attention, norm, dropout = block
        query = norm(x) if self.normalize_before else x
        source = query if memory is None else memory
        if cache is None:
            update = attention(query, source, source, mask)
        else:
            update, cache = attention(query, source, source, mask, cache)
        x = x + dropout(update)
        return (x if self.normalize_before else norm(x)), cache

    def _feed_forward(self, norm: Layer, dropout: Layer, x: Tensor) -> Tensor:
        hidden = linear_with_activation(
            self.linear1, self.activation, norm(x) if self.normalize_before else x
        )
        x = x + dropout(self.linear2(self.dropout(hidden)))
        result: Tensor = x if self.normalize_before else norm(x)
        return result


class TransformerEncoderLayer(_TransformerLayer):
    """Self-attention, then a feed-forward block of width ``dim_feedforward``.

    Args:
        d_model: The size of the last axis of the input, which is ``[batch, length, d_model]``.
        nhead: The number of attention heads, which must divide ``d_model``.
        dim_feedforward: The feed-forward block's hidden size.
        dropout: The rate of dropout on each block's output.
        activation: The name of the feed-forward block's activation.
        attn_dropout, act_dropout: The rates inside the two blocks, by default ``dropout``.
        normalize_before: Whether to normalize a block's input in place of its output.
        weight_attr, bias_attr: A `ParamAttr`, or a list with one for each block.
        layer_norm_eps: The ``epsilon`` of each `LayerNorm`.

    >>> paddle.nn.TransformerEncoderLayer(8, 2, 16)(paddle.ones([1, 5, 8])).shape
    [1, 5, 8]
    """

    _attentions = ("self_attn",)

    def forward(self, src: Tensor, src_mask: Tensor | None = None, cache: Any = None) -> Any:
        """Encode ``src``, ``[batch, length, d_model]``. With a cache, also return the new one."""
        block = self.self_attn, self.norm1, self.dropout1
        src, cache = self._attend(block, src, None, src_mask, cache)
        src = self._feed_forward(self.norm2, self.dropout2, src)
        return src if cache is None else (src, cache)

    def gen_cache(self, src: Tensor) -> Any:
        """Return an empty cache for `forward`, with the batch size of ``src``."""
        return self.self_attn.gen_cache(src)


class TransformerDecoderLayer(_TransformerLayer):
    """Self-attention, attention to an encoder's output, then a feed-forward block.

    The arguments are those of `TransformerEncoderLayer`.
    """

    _attentions = ("self_attn", "cross_attn")
    cross_attn: MultiHeadAttention
    norm3: LayerNorm
    dropout3: Dropout

    def forward(
        self,
        tgt: Tensor,
        memory: Tensor,
        tgt_mask: Tensor | None = None,
        memory_mask: Tensor | None = None,
        cache: Any = None,
    ) -> Any:
        """Decode ``tgt`` given the encoder's ``memory``. With a cache, also return the new one."""
        own, static = (None, None) if cache is None else cache
        block = self.self_attn, self.norm1, self.dropout1
        tgt, own = self._attend(block, tgt, None, tgt_mask, own)
        block = self.cross_attn, self.norm2, self.dropout2
        tgt, static = self._attend(block, tgt, memory, memory_mask, static)
        tgt = self._feed_forward(self.norm3, self.dropout3, tgt)
        return tgt if cache is None else (tgt, (own, static))

    def gen_cache(self, memory: Tensor) -> tuple[Any, Any]:
        """Return the caches for `forward`: an empty one, and one that holds ``memory``."""
        static = self.cross_attn.gen_cache(memory, memory, type=MultiHeadAttention.StaticCache)
        return self.self_attn.gen_cache(memory), static


class _Stack(Layer):
    """A layer, more made like it but initialized afresh, and an optional norm."""

    def __init__(self, layer: _TransformerLayer, num_layers: int, norm: Layer | None) -> None:
        super().__init__()
        self.layers = LayerList(
            type(layer)(**layer._config) if index else layer for index in range(num_layers)
        )
        self.num_layers, self.norm = num_layers, norm

    def _run(self, x: Tensor, cache: Sequence[Any] | None, *args: Any, **masks: Any) -> Any:
        if cache is not None and len(cache) != len(self.layers):
            raise ValueError(
                f"{type(self).__name__}: cache has {len(cache)} items, but there are "
                f"{len(self.layers)} layers."
            )
        caches = []
        for index, layer in enumerate(self.layers):
            if cache is None:
                x = layer(x, *args, **masks)
            else:
                x, new = layer(x, *args, **masks, cache=cache[index])
                caches.append(new)
        x = x if self.norm is None else self.norm(x)
        return x if cache is None else (x, caches)

    def _caches(self, x: Tensor) -> list[Any]:
        layers: Any = self.layers
        return [layer.gen_cache(x) for layer in layers]


class TransformerEncoder(_Stack):
    """A stack of encoder layers. Call it with a batch of sequences and an optional mask.

    Args:
        encoder_layer: The first layer. The others have its settings and weights of their own.
        num_layers: How many there are in all.
        norm: A layer to apply to the last one's output.

    >>> encoder = paddle.nn.TransformerEncoder(paddle.nn.TransformerEncoderLayer(8, 2, 16), 3)
    >>> encoder(paddle.ones([1, 5, 8])).shape
    [1, 5, 8]
    """

    def __init__(
        self, encoder_layer: TransformerEncoderLayer, num_layers: int, norm: Layer | None = None
    ) -> None:
        super().__init__(encoder_layer, num_layers, norm)

    def forward(
        self, src: Tensor, src_mask: Tensor | None = None, cache: Sequence[Any] | None = None
    ) -> Any:
        """Encode ``src``, ``[batch, length, d_model]``. With caches, also return the new ones."""
        return self._run(src, cache, src_mask=src_mask)

    def gen_cache(self, src: Tensor) -> list[Any]:
        """Return each layer's cache for `forward`."""
        return self._caches(src)


class TransformerDecoder(_Stack):
    """``num_layers`` layers configured like ``decoder_layer``, which is the first, and ``norm``."""

    def __init__(
        self, decoder_layer: TransformerDecoderLayer, num_layers: int, norm: Layer | None = None
    ) -> None:
        super().__init__(decoder_layer, num_layers, norm)

    def forward(
        self,
        tgt: Tensor,
        memory: Tensor,
        tgt_mask: Tensor | None = None,
        memory_mask: Tensor | None = None,
        cache: Sequence[Any] | None = None,
    ) -> Any:
        """Decode ``tgt`` given the encoder's ``memory``. With caches, also return the new ones."""
        return self._run(tgt, cache, memory, tgt_mask=tgt_mask, memory_mask=memory_mask)

    def gen_cache(self, memory: Tensor, do_zip: bool = False) -> list[Any]:
        """Return each layer's pair of caches for `forward`, or with ``do_zip`` those by kind."""
        caches = self._caches(memory)
        return list(zip(*caches, strict=True)) if do_zip else caches


def _encoder_and_decoder(name: str, attrs: _Attrs) -> tuple[_Attrs, _Attrs]:
    if isinstance(attrs, (list, tuple)) and len(attrs) in (1, 2):
        attrs = [attrs[0], attrs[0], attrs[-1]]
    own, cross, feed_forward = per_block(name, attrs, 3)
    return [own, feed_forward], [own, cross, feed_forward]


class Transformer(Layer):
    """An encoder and a decoder. `TransformerEncoderLayer` explains most of the arguments.

    As a list, ``weight_attr`` or ``bias_attr`` has items for self-attention, cross-attention and
    the feed-forward blocks; with two, the first serves both kinds of attention.
    """

    def __init__(
        self,
        d_model: int = 512,
        nhead: int = 8,
        num_encoder_layers: int = 6,
        num_decoder_layers: int = 6,
        dim_feedforward: int = 2048,
        dropout: float = 0.1,
        activation: str = "relu",
        attn_dropout: float | None = None,
        act_dropout: float | None = None,
        normalize_before: bool = False,
        weight_attr: _Attrs = None,
        bias_attr: _Attrs = None,
        custom_encoder: Layer | None = None,
        custom_decoder: Layer | None = None,
    ) -> None:
        super().__init__()
        self.d_model, self.nhead = d_model, nhead
        rates = attn_dropout, act_dropout
        settings = d_model, nhead, dim_feedforward, dropout, activation, *rates, normalize_before
        weights = _encoder_and_decoder("weight_attr", weight_attr)
        biases = _encoder_and_decoder("bias_attr", bias_attr)
        if custom_encoder is None:
            encoding = TransformerEncoderLayer(*settings, weights[0], biases[0])
            custom_encoder = TransformerEncoder(encoding, num_encoder_layers, LayerNorm(d_model))
        if custom_decoder is None:
            decoding = TransformerDecoderLayer(*settings, weights[1], biases[1])
            custom_decoder = TransformerDecoder(decoding, num_decoder_layers, LayerNorm(d_model))
        self.encoder, self.decoder = custom_encoder, custom_decoder

    def forward(
        self,
        src: Tensor,
        tgt: Tensor,
        src_mask: Tensor | None = None,
        tgt_mask: Tensor | None = None,
        memory_mask: Tensor | None = None,
    ) -> Any:
        """Encode ``src``, and decode ``tgt`` given that. Both are ``[batch, length, d_model]``."""
        memory = self.encoder(src, src_mask=src_mask)
        return self.decoder(tgt, memory, tgt_mask=tgt_mask, memory_mask=memory_mask)

    def generate_square_subsequent_mask(self, length: int | Tensor) -> Tensor:
        """Return the float mask that hides from each position the ones after it."""
        return ops.triu(ops.full([length, length], -math.inf), 1)
