"""Convolutions of sequences and of trees."""

from __future__ import annotations

from paddle.fluid._adapting import activate, operator
from paddle.fluid.dygraph.layers import Layer
from paddle.fluid.layers._trees import convolve_trees
from sampan.core import Tensor
from sampan.core.dtypes import DTypeLike
from sampan.inference import lod
from sampan.nn.functional import sequence
from sampan.nn.parameters import ParamAttrLike

__all__ = ["RowConv", "SequenceConv", "TreeConv"]


class RowConv(Layer):
    """`fluid.layers.row_conv`, whose weight the first call makes."""

    def __init__(
        self,
        name_scope: str,
        future_context_size: int,
        param_attr: ParamAttrLike = None,
        act: str | None = None,
    ) -> None:
        super().__init__(name_scope)
        self._size, self._param_attr, self._act = future_context_size + 1, param_attr, act

    def _build_once(self, input: Tensor) -> None:
        shape = [self._size, input.shape[-1]]
        self.weight = self.create_parameter(shape, self._param_attr, input.dtype)

    def forward(self, input: Tensor) -> Tensor:
        """Return the activated convolution."""
        with operator("row_conv"):
            y = lod.row_conv(input, self.weight)
        return activate(y, self._act)


class SequenceConv(Layer):
    """`fluid.layers.sequence_conv`, whose parameters the first call makes."""

    def __init__(
        self,
        name_scope: str,
        num_filters: int,
        filter_size: int = 3,
        filter_stride: int = 1,
        padding: bool | None = None,
        bias_attr: ParamAttrLike = None,
        param_attr: ParamAttrLike = None,
        act: str | None = None,
    ) -> None:
        if filter_stride != 1 or padding is False:
            raise ValueError(
                f"SequenceConv: filter_stride is {filter_stride} and padding is {padding}, but "
                "each row gives one, so they must be 1 and True."
            )
        super().__init__(name_scope)
        self._sizes, self._attrs, self._act = (
            (filter_size, num_filters),
            (param_attr, bias_attr),
            act,
        )

    def _build_once(self, input: Tensor) -> None:
        (size, filters), dtype = self._sizes, input.dtype
        self.weight = self.create_parameter([size * input.shape[1], filters], self._attrs[0], dtype)
        self.bias = self.create_parameter([filters], self._attrs[1], dtype, is_bias=True)

    def forward(self, input: Tensor) -> Tensor:
        """Return the activated convolution."""
        offsets, size = lod.offsets_of("SequenceConv", input), self._sizes[0]
        with operator("sequence_conv"):
            y = sequence.sequence_conv(input, offsets, self.weight, -(size // 2), size)
        return activate(y if self.bias is None else y + self.bias, self._act)


class TreeConv(Layer):
    """`fluid.contrib.layers.tree_conv`. It has a bias for each filter if given its attr."""

    def __init__(
        self,
        feature_size: int,
        output_size: int,
        num_filters: int = 1,
        max_depth: int = 2,
        act: str | None = "tanh",
        param_attr: ParamAttrLike = None,
        bias_attr: ParamAttrLike = None,
        name: str | None = None,
        dtype: DTypeLike = "float32",
    ) -> None:
        super().__init__(dtype=dtype)
        self._max_depth, self._act = max_depth, act
        self.bias = self.create_parameter([num_filters], bias_attr or False, dtype, is_bias=True)
        self.weight = self.create_parameter(
            [feature_size, 3, output_size, num_filters], param_attr, dtype
        )

    def forward(self, nodes_vector: Tensor, edge_set: Tensor) -> Tensor:
        """Return the activated convolution."""
        y = convolve_trees(nodes_vector, edge_set, self.weight, self._max_depth)
        return activate(y if self.bias is None else y + self.bias, self._act)
