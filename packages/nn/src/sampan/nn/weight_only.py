"""Stores the weights of a model's linear layers in 8 or 4 bits, with no need of samples."""

from __future__ import annotations

from sampan.core import Tensor, no_grad, ops
from sampan.nn.functional.weight_only import weight_quantize
from sampan.nn.hooks import runs_only
from sampan.nn.layer import Layer
from sampan.nn.layers.linear import Linear
from sampan.nn.ops.weight_only import RUN, weight_only_linear_op

__all__ = ["WeightOnlyLinear", "quantize_weights"]

_GROUP_SIZES = {8: -1, 4: RUN}


def _group_size(bits: int, given: int | None) -> int:
    if bits not in _GROUP_SIZES:
        raise ValueError(f"bits is {bits!r}, but must be 8 or 4.")
    return _GROUP_SIZES[bits] if given is None else given


class WeightOnlyLinear(Layer):
    """Computes ``input @ weight + bias`` from a rounded copy of the weight, which does not train.

    Each row of the weight is centered and scaled before it is rounded. A trained model's largest
    features meet rows that hardly vary, so those need the finest steps.

    Args:
        weight: A matrix of the shape [in, out], where ``in`` is a multiple of 64.
        bias: Of the shape [out], or None. It is kept as it is.
        bits: 8 or 4.
        group_size: So many inputs share a scale: 64, 128, or -1 for all. By default that is all
            for 8 bits, and 64 for 4.
    """

    quant_weight: Tensor
    weight_scale: Tensor
    row_scale: Tensor
    row_mean: Tensor

    def __init__(
        self,
        weight: Tensor,
        bias: Tensor | None = None,
        bits: int = 8,
        group_size: int | None = None,
    ) -> None:
        super().__init__()
        self.bias, self.bits, self.group_size = bias, bits, _group_size(bits, group_size)
        if weight.ndim != 2 or not weight.dtype.is_floating_point or 0 in weight.shape:
            raise ValueError(
                f"weight is {weight.dtype.label}{weight.shape}, but must be a matrix of floats."
            )
        with no_grad():
            wide = weight.astype("float32")
            centered = wide - (mean := wide.mean(1, keepdim=True))
            deviation = centered.square().mean(1, keepdim=True).sqrt()
            standard = centered / ops.where(deviation > 0, deviation, 1.0)
            levels, scale = weight_quantize(
                standard, f"weight_only_int{bits}", None, self.group_size
            )
        self.register_buffer("quant_weight", levels)
        self.register_buffer("weight_scale", scale)
        self.register_buffer("row_scale", deviation.flatten())
        self.register_buffer("row_mean", mean.flatten())

    def forward(self, input: Tensor) -> Tensor:
        """Map the last axis of ``input`` from the weight's rows to its columns."""
        return weight_only_linear_op(
            input,
            self.quant_weight,
            self.weight_scale,
            self.bias,
            self.bits,
            self.group_size,
            self.row_scale,
            self.row_mean,
        )

    def extra_repr(self) -> str:
        """Return the sizes and the precision."""
        return (
            f"in_features={self.row_scale.shape[0]}, out_features={self.weight_scale.shape[-1]}, "
            f"bits={self.bits}, group_size={self.group_size}"
        )


def quantize_weights(model: Layer, bits: int = 8, group_size: int | None = None) -> list[str]:
    """Replace each `Linear` in ``model`` with a `WeightOnlyLinear`, and return their names.

    A layer stays as it is if it has hooks or its own ``forward``, if its inputs are not a multiple
    of 64, or if it has an odd number of outputs and ``bits`` is 4. An error changes nothing.
    """
    group_size = _group_size(bits, group_size)
    if isinstance(model, Linear):
        raise ValueError("A Linear cannot replace itself. Use WeightOnlyLinear(weight, bias).")
    names, rounded = [], dict[int, Layer]()
    for name, layer in model.named_sublayers():
        if isinstance(layer, Linear) and runs_only(layer, Linear.forward):
            rows, columns = layer.weight.shape
            if rows and columns and rows % RUN == 0 and columns * bits % 8 == 0:
                rounded[id(layer)] = WeightOnlyLinear(layer.weight, layer.bias, bits, group_size)
                rounded[id(layer)].training = layer.training
                names.append(name)
    for parent in model.sublayers(include_self=True):
        for key, child in list(parent._sub_layers.items()):
            if id(child) in rounded:
                parent.add_sublayer(key, rounded[id(child)])
    return names
