"""Multi-head attention, with caches for decoding one step at a time."""

from __future__ import annotations

from typing import Any, NamedTuple

from sampan.core import Tensor, ops
from sampan.core.ops.sizes import size_of
from sampan.nn.functional.attention import attend, attention_weights
from sampan.nn.functional.dropout import dropout
from sampan.nn.layer import Layer
from sampan.nn.layers.linear import Linear
from sampan.nn.parameters import ParamAttrLike

__all__ = ["MultiHeadAttention"]


class _HeadsError(ValueError, AssertionError):
    """Heads that do not fit the width. Code written for Paddle catches AssertionError."""


def _require_sequences(name: str, x: Tensor) -> Tensor:
    if not isinstance(x, Tensor):
        raise TypeError(f"MultiHeadAttention: {name} must be a Tensor, not {type(x).__name__}.")
    if x.ndim != 3:
        raise ValueError(
            f"MultiHeadAttention: {name} has shape {x.shape}, but must be [batch, length, width]."
        )
    return x


def _swap_heads(x: Tensor) -> Tensor:
    return ops.transpose(x, (0, 2, 1, 3))


class MultiHeadAttention(Layer):
    """Attention in ``num_heads`` learned subspaces at once (Vaswani et al., 2017).

    ``kdim`` and ``vdim`` are the widths of keys and values, if not ``embed_dim``. ``dropout``
    applies to the attention weights, which `forward` also returns if ``need_weights``.
    """

    class Cache(NamedTuple):
        """The keys and values so far, ``[batch, heads, length, size]``. Each call adds its own."""

        k: Tensor
        v: Tensor

    class StaticCache(NamedTuple):
        """Keys and values that each call uses in place of its own, such as an encoder's."""

        k: Tensor
        v: Tensor

    def __init__(
        self,
        embed_dim: int,
        num_heads: int,
        dropout: float = 0.0,
        kdim: int | None = None,
        vdim: int | None = None,
        need_weights: bool = False,
        weight_attr: ParamAttrLike = None,
        bias_attr: ParamAttrLike = None,
    ) -> None:
        super().__init__()
        if min(embed_dim, num_heads) <= 0 or embed_dim % num_heads:
            raise _HeadsError(
                f"MultiHeadAttention: embed_dim is {embed_dim} and num_heads is {num_heads}, but "
                "both must be positive, and embed_dim must be divisible by num_heads."
            )
        self.embed_dim, self.num_heads, self.head_dim = embed_dim, num_heads, embed_dim // num_heads
        self.kdim = embed_dim if kdim is None else kdim
        self.vdim = embed_dim if vdim is None else vdim
        self.dropout, self.need_weights = dropout, need_weights
        self.q_proj = Linear(embed_dim, embed_dim, weight_attr, bias_attr)
        self.k_proj = Linear(self.kdim, embed_dim, weight_attr, bias_attr)
        self.v_proj = Linear(self.vdim, embed_dim, weight_attr, bias_attr)
        self.out_proj = Linear(embed_dim, embed_dim, weight_attr, bias_attr)

    def _split_heads(self, x: Tensor) -> Tensor:
        return _swap_heads(ops.reshape(x, (0, 0, -1, self.head_dim)))

    def compute_kv(self, key: Tensor, value: Tensor) -> tuple[Tensor, Tensor]:
        """Return the projected keys and values, each ``[batch, heads, length, size]``."""
        return (
            self._split_heads(self.k_proj(_require_sequences("key", key))),
            self._split_heads(self.v_proj(_require_sequences("value", value))),
        )

    def gen_cache(self, key: Tensor, value: Tensor | None = None, type: Any = Cache) -> Any:
        """Return a cache of class ``type`` for `forward`.

        A StaticCache holds the projections of ``key`` and ``value``. A Cache holds the two as they
        are, or without ``value`` starts empty, with the batch size of ``key``.
        """
        if issubclass(type, self.StaticCache):
            return self.StaticCache(*self.compute_kv(key, key if value is None else value))
        if value is not None:
            return self.Cache(key, value)
        empty = ops.zeros([size_of(key, 0), self.num_heads, 0, self.head_dim], key.dtype)
        return self.Cache(empty, empty)

    def _with_cache(self, key: Tensor, value: Tensor, cache: Any) -> tuple[Tensor, Tensor, Any]:
        if isinstance(cache, self.StaticCache):
            return cache.k, cache.v, cache
        keys, values = self.compute_kv(key, value)
        if isinstance(cache, self.Cache):
            keys, values = ops.concat([cache.k, keys], 2), ops.concat([cache.v, values], 2)
            cache = self.Cache(keys, values)
        elif cache is not None:
            raise TypeError(
                f"MultiHeadAttention: cache is a {type(cache).__name__}, but must be a Cache "
                "or a StaticCache. gen_cache makes one."
            )
        return keys, values, cache

    def _prepare_qkv(self, query: Tensor, key: Tensor, value: Tensor, cache: Any = None) -> Any:
        """Return the three projections and any new cache. Libraries override this."""
        found = self._split_heads(self.q_proj(query)), *self._with_cache(key, value, cache)
        return found[:3] if cache is None else found

    def forward(
        self,
        query: Tensor,
        key: Tensor | None = None,
        value: Tensor | None = None,
        attn_mask: Tensor | None = None,
        cache: Cache | StaticCache | None = None,
    ) -> Any:
        """Attend from ``query`` to ``key`` and ``value``, which both default to ``query``.

        All three are ``[batch, length, width]``. ``attn_mask`` broadcasts to ``[batch, heads,
        queries, keys]``: a float mask is added to the scores, and another hides the keys where it
        is zero. The output comes in a tuple with the weights and the new cache, if there are any.
        """
        _require_sequences("query", query)
        key, value = query if key is None else key, query if value is None else value
        queries, keys, values, *extras = self._prepare_qkv(query, key, value, cache)
        scale = self.head_dim**-0.5
        if self.need_weights:
            weights = attention_weights(queries * scale, keys, attn_mask, is_causal=False)
            weights = dropout(weights, self.dropout or 0.0, training=self.training)
            heads, extras = _swap_heads(ops.matmul(weights, values)), [weights, *extras]
        else:
            inputs = _swap_heads(queries), _swap_heads(keys), _swap_heads(values)
            heads = attend(*inputs, attn_mask, scale, False, self.dropout or 0.0, self.training)
        output = self.out_proj(ops.flatten(heads, 2))
        return (output, *extras) if extras else output
