"""A network's summary and FLOPs, from one forward pass."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

from sampan import nn
from sampan.core import Tensor, no_grad, ops
from sampan.core.pytree import tree_leaves, tree_map


class _Call(NamedTuple):
    layer: nn.Layer
    inputs: Any
    outputs: Any


def _is_shape(size: Any) -> bool:
    return isinstance(size, (list, tuple)) and all(n is None or isinstance(n, int) for n in size)


def _example_inputs(sizes: Any, dtypes: Any) -> list[Tensor]:
    """Return zeros for a shape, an InputSpec or a list of those. An unknown size is 1."""
    listed = sizes if isinstance(sizes, (list, tuple)) and not _is_shape(sizes) else [sizes]
    kinds = dtypes if isinstance(dtypes, (list, tuple)) else [dtypes] * len(listed)
    return [
        ops.zeros(
            [1 if n is None or n < 0 else n for n in getattr(size, "shape", size)],
            kind or getattr(size, "dtype", None),
        )
        for size, kind in zip(listed, kinds, strict=True)
    ]


def _calls(net: nn.Layer, args: Sequence[Any], kwargs: Mapping[str, Any]) -> list[_Call]:
    """Run the network in evaluation mode, and return the calls of the layers that do the work."""
    calls, layers = list[_Call](), net.sublayers(include_self=True)
    modes = [layer.training for layer in layers]
    working = [each for each in layers if not each.sublayers() or each.parameters(False)]
    hooks = [
        each.register_forward_post_hook(lambda *call: calls.append(_Call(*call)))
        for each in working
    ]
    try:
        with no_grad():
            net.eval()(*args, **kwargs)
    finally:
        for hook in hooks:
            hook.remove()
        for layer, mode in zip(layers, modes, strict=True):
            layer.training = mode
    return calls


def _shapes(nest: Any) -> str:
    return str(
        tree_map(
            lambda x: getattr(x, "shape", None), list(nest) if isinstance(nest, tuple) else nest
        )
    )


def _print_table(calls: Sequence[_Call], **extra: Sequence[int]) -> None:
    rows = [["Layer (type)", "Input Shape", "Output Shape", "Param #", *extra]]
    for at, (layer, inputs, outputs) in enumerate(calls):
        counts = [
            sum(p.size for p in layer.parameters(False)),
            *(column[at] for column in extra.values()),
        ]
        rows.append(
            [
                f"{type(layer).__name__}-{at + 1}",
                _shapes(inputs),
                _shapes(outputs),
                *(f"{n:,}" for n in counts),
            ]
        )
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = ["   ".join(map(str.rjust, row, widths)) for row in rows]
    rule = "-" * len(lines[0])
    print(rule, lines[0], rule, *lines[1:], rule, sep="\n")


def summary(
    net: nn.Layer, input_size: Any = None, dtypes: Any = None, input: Any = None
) -> dict[str, int]:
    """Print each layer's shapes and parameters, on ``input`` or on zeros, and return the totals."""
    if input is None and not input_size:
        raise ValueError("summary: input_size or input must be given.")
    given = _example_inputs(input_size, dtypes) if input is None else input
    _print_table(_calls(net, given if input is None else [given], {}))
    total = sum(p.size for p in net.parameters())
    trainable = sum(p.size for p in net.parameters() if not p.stop_gradient)
    print(f"Total params: {total:,}\nTrainable params: {trainable:,}")
    print(f"Non-trainable params: {total - trainable:,}")
    return {"total_params": total, "trainable_params": trainable}


def _count_flops(layer: Any, inputs: Any, outputs: Any) -> int:
    """Count multiply-adds as Paddle does. A kind of layer that it does not know counts none."""
    name, (x, *_), (y, *_) = (
        type(layer).__name__,
        tree_leaves(inputs) or [None],
        tree_leaves(outputs),
    )
    if isinstance(layer, nn.Linear):
        return int(y.size * layer.weight.shape[0])
    if isinstance(
        layer,
        (
            nn.Conv1D,
            nn.Conv2D,
            nn.Conv3D,
            nn.Conv1DTranspose,
            nn.Conv2DTranspose,
            nn.Conv3DTranspose,
        ),
    ):
        kernel_ops = x.shape[1] // layer._groups * math.prod(layer.weight.shape[2:])
        return int(y.size * (kernel_ops + (layer.bias is not None)))
    if "BatchNorm" in name:
        return int(2 * x.size)
    if name.startswith("AdaptiveAvgPool"):
        return int(
            (math.prod(a // b for a, b in zip(x.shape[2:], y.shape[2:], strict=True)) + 1) * y.size
        )
    return int(y.size) if name.startswith("AvgPool") or name == "LeakyReLU" else 0


def flops(
    net: nn.Layer,
    input_size: Sequence[int],
    custom_ops: Mapping[type, Callable[..., None]] | None = None,
    print_detail: bool = False,
) -> int:
    """Print and return the multiply-adds of one call.

    ``custom_ops`` maps a class to ``count(layer, inputs, output)``, which adds to the layer's
    ``total_ops``.
    """
    calls, counts = _calls(net, _example_inputs(input_size, None), {}), []
    for call in calls:
        if custom := (custom_ops or {}).get(type(call.layer)):
            vars(call.layer)["total_ops"] = 0
            custom(*call)
            counts.append(int(vars(call.layer).pop("total_ops")))
        else:
            counts.append(_count_flops(*call))
    if print_detail:
        _print_table(calls, Flops=counts)
    print(f"Total Flops: {sum(counts)}     Total Params: {sum(p.size for p in net.parameters())}")
    return sum(counts)
