"""Layers that work on features."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from paddle.fluid import layers
from paddle.fluid._adapting import activate, operator
from paddle.fluid.dygraph.layers import Layer
from paddle.fluid.layers._cells import apply_gru_unit
from paddle.fluid.layers._random import _dropout
from paddle.fluid.layers._sampled_losses import NoiseSampler
from paddle.static.nn.common import apply_bilinear, apply_prelu
from sampan.core import Tensor, ops, to_tensor
from sampan.core.arguments import require_choice, require_tensors
from sampan.core.dtypes import DTypeLike
from sampan.nn import functional as F
from sampan.nn.initializer import Constant
from sampan.nn.parameters import ParamAttrLike

__all__ = ["NCE", "BilinearTensorProduct", "Dropout", "Embedding", "GRUUnit", "Linear", "PRelu"]


class Linear(Layer):
    """Maps the last axis from ``input_dim`` to ``output_dim`` features."""

    def __init__(
        self,
        input_dim: int,
        output_dim: int,
        param_attr: ParamAttrLike = None,
        bias_attr: ParamAttrLike = None,
        act: str | None = None,
        dtype: DTypeLike = "float32",
    ) -> None:
        super().__init__(dtype=dtype)
        self._act = act
        self.weight = self.create_parameter([input_dim, output_dim], param_attr, dtype)
        self.bias = self.create_parameter([output_dim], bias_attr, dtype, is_bias=True)

    def forward(self, input: Tensor) -> Tensor:
        """Return ``act(input @ weight + bias)``."""
        with operator("matmul"):
            y = F.linear(input, self.weight, self.bias)
        return activate(y, self._act)


class Embedding(Layer):
    """A table of ``size``. ``is_sparse`` gives its gradient as rows.

    ``is_distributed`` is a hint.
    """

    def __init__(
        self,
        size: Sequence[int],
        is_sparse: bool = False,
        is_distributed: bool = False,
        padding_idx: int | None = None,
        param_attr: ParamAttrLike = None,
        dtype: DTypeLike = "float32",
    ) -> None:
        super().__init__(dtype=dtype)
        self._size, self._is_sparse, self._padding_idx = size, is_sparse, padding_idx
        self.weight = self.create_parameter(size, param_attr, dtype)

    def forward(self, input: Tensor) -> Tensor:
        """Return each id's row, along a new last axis."""
        with operator("lookup_table_v2"):
            return F.embedding(input, self.weight, self._padding_idx, sparse=self._is_sparse)


class Dropout(Layer):
    """`fluid.layers.dropout`, in this layer's own mode."""

    def __init__(
        self,
        p: float = 0.5,
        seed: int | None = None,
        dropout_implementation: str = "downgrade_in_infer",
        is_test: bool = False,
    ) -> None:
        super().__init__()
        self._p, self._seed, self._implementation = p, seed, dropout_implementation
        self._is_test = is_test

    def forward(self, input: Tensor) -> Tensor:
        """Return ``input`` with elements dropped, or in evaluation its expected value."""
        is_test = self._is_test or not self.training
        with operator("dropout"):
            return _dropout(input, self._p, is_test, self._seed, self._implementation)


class PRelu(Layer):
    """Multiplies negative elements by a learned slope: for "all", each "channel" or "element"."""

    def __init__(
        self,
        mode: str,
        channel: int | None = None,
        input_shape: Sequence[int] | None = None,
        param_attr: ParamAttrLike = None,
        dtype: DTypeLike = "float32",
    ) -> None:
        super().__init__("prelu", dtype)
        require_choice("PRelu", "mode", mode, ("all", "channel", "element"))
        if mode == "all":
            shape = [1]
        elif mode == "channel" and channel is not None:
            shape = [1, channel, 1, 1]
        elif mode == "element" and input_shape is not None:
            shape = [1, *input_shape[1:]]
        else:
            wanted = "channel" if mode == "channel" else "input_shape"
            raise ValueError(f"PRelu: mode is {mode!r}, which needs {wanted}.")
        self._mode = mode
        self.weight = self.create_parameter(shape, param_attr, dtype, False, Constant(1.0))

    def forward(self, input: Tensor) -> Tensor:
        """Return the activations."""
        return apply_prelu(input, self.weight, self._mode)


class BilinearTensorProduct(Layer):
    """Computes ``x @ weight[k] @ y + bias[k]`` for each pair of rows and each output ``k``."""

    def __init__(
        self,
        input1_dim: int,
        input2_dim: int,
        output_dim: int,
        name: str | None = None,
        act: str | None = None,
        param_attr: ParamAttrLike = None,
        bias_attr: ParamAttrLike = None,
        dtype: DTypeLike = "float32",
    ) -> None:
        super().__init__(dtype=dtype)
        self._act = act
        self.weight = self.create_parameter([output_dim, input1_dim, input2_dim], param_attr, dtype)
        self.bias = self.create_parameter([1, output_dim], bias_attr, dtype, is_bias=True)

    def forward(self, x: Tensor, y: Tensor) -> Tensor:
        """Return the activated products."""
        return activate(apply_bilinear(x, y, self.weight, self.bias), self._act)


class GRUUnit(Layer):
    """One step of a GRU with ``size // 3`` hidden units, whose input is already projected."""

    def __init__(
        self,
        size: int,
        param_attr: ParamAttrLike = None,
        bias_attr: ParamAttrLike = None,
        activation: str = "tanh",
        gate_activation: str = "sigmoid",
        origin_mode: bool = False,
        dtype: DTypeLike = "float32",
    ) -> None:
        super().__init__(dtype=dtype)
        self._activations = gate_activation, activation
        self._origin_mode, units = origin_mode, size // 3
        self.weight = self.create_parameter([units, 3 * units], param_attr, dtype)
        self.bias = self.create_parameter([1, 3 * units], bias_attr, dtype, is_bias=True)

    def forward(self, input: Tensor, hidden: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Return the new state, the old one after the reset gate, and the three gates."""
        parameters = self.weight, self.bias
        return apply_gru_unit(input, hidden, parameters, self._activations, self._origin_mode)


class NCE(Layer):
    """`fluid.layers.nce` on rows of ``dim`` features. It has a bias if given its attr."""

    _sample_weight: Any

    def __init__(
        self,
        num_total_classes: int,
        dim: int,
        sample_weight: Any = None,
        param_attr: ParamAttrLike = None,
        bias_attr: ParamAttrLike = None,
        num_neg_samples: int | None = None,
        sampler: str = "uniform",
        custom_dist: Sequence[float] | None = None,
        seed: int = 0,
        is_sparse: bool = False,
        dtype: DTypeLike = "float32",
    ) -> None:
        super().__init__(dtype=dtype)
        self._noise = NoiseSampler(num_total_classes, num_neg_samples, sampler, custom_dist, seed)
        vars(self)["_sample_weight"], self._is_sparse = sample_weight, is_sparse
        self.weight = self.create_parameter([num_total_classes, dim], param_attr, dtype)
        self.bias = self.create_parameter(
            [num_total_classes, 1], bias_attr or False, dtype, is_bias=True
        )

    def forward(self, input: Tensor, label: Tensor, sample_weight: Any = None) -> Tensor:
        """Return a column of losses. A ``sample_weight`` replaces the layer's own."""
        require_tensors("NCE", input=input, label=label)
        shares = self._sample_weight if sample_weight is None else sample_weight
        with operator("nce"):
            return self._noise.loss(input, label, (self.weight, self.bias), shares, self._is_sparse)
