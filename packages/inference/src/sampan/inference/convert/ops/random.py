"""Random tensors. Paddle's ops take no key, so an export drops Sampan's."""

from __future__ import annotations

from typing import Any

from sampan.core import DType, Tensor, ops
from sampan.core.ops.random import gaussian
from sampan.inference.convert.attributes import as_int_list, sizes_of, static_ints
from sampan.inference.convert.exporter import (
    UNUSED,
    UnsupportedExportError,
    emit,
    export_op,
    exports,
)
from sampan.inference.convert.schema import (
    BOOL,
    DTYPE,
    FLOAT32,
    INT32,
    INT64_LIST,
    PLACE,
    Attr,
    Input,
    import_op,
    imports,
)

_RANDOM_SHAPE = Attr(
    "shape", INT64_LIST, legacy_tensor="ShapeTensor", legacy_tensor_list="ShapeTensorList"
)
import_op(
    "uniform",
    lambda shape, low, high, dtype, seed: ops.uniform(shape, dtype, low, high, seed),
    legacy="uniform_random",
    inputs=[_RANDOM_SHAPE, Attr("min", FLOAT32, -1.0), Attr("max", FLOAT32, 1.0)],
    attrs=[Attr("dtype", DTYPE, "float32"), Attr("seed", INT32, 0), PLACE],
)


def _random(name: str, like: Tensor, dtype: DType, **settings: Any) -> Any:
    return emit(name, shape=as_int_list(sizes_of(like)), **settings).astype(dtype)


export_op(
    "uniform",
    lambda key, like, low, high, dtype: _random("uniform", like, dtype, min=low, max=high),
)
export_op(
    "exponential",
    lambda key, like: -(1 - _random("uniform", like, like.dtype, min=0.0, max=1.0)).log(),
)
import_op(
    "gaussian",
    gaussian,
    legacy="gaussian_random",
    inputs=[_RANDOM_SHAPE],
    attrs=[
        Attr("mean", FLOAT32, 0.0),
        Attr("std", FLOAT32, 1.0),
        Attr("seed", INT32, 0),
        Attr("dtype", DTYPE, "float32"),
        PLACE,
    ],
)
export_op(
    "normal",
    lambda key, like, mean, std, dtype: _random("gaussian", like, dtype, mean=mean, std=std),
)
import_op(
    "randint",
    lambda shape, low, high, dtype: ops.randint(low, high, shape, dtype),
    inputs=[_RANDOM_SHAPE],
    attrs=[Attr("low", INT32, 0), Attr("high", INT32), Attr("dtype", DTYPE, "int64"), PLACE],
)


def _randint(key: Any, like: Tensor, low: int, last: int, dtype: DType) -> Any:
    if max(abs(low), abs(last)) >= 2**31 - 1:
        raise UnsupportedExportError
    return emit("randint", shape=as_int_list(sizes_of(like)), low=low, high=last + 1).astype(dtype)


export_op("randint", _randint)
import_op("randperm", ops.randperm, attrs=[Attr("n", INT32), Attr("dtype", DTYPE, "int64"), PLACE])
export_op("randperm", lambda key, n, dtype: emit("randperm", n=static_ints([n])[0]).astype(dtype))
import_op("bernoulli", ops.bernoulli, inputs=["x"])
export_op("bernoulli", lambda key, x: emit("bernoulli", x=x))
import_op("poisson", ops.poisson, inputs=["x"])
export_op("poisson", lambda key, x: emit("poisson", x=x))
import_op(
    "multinomial",
    ops.multinomial,
    inputs=["x", Attr("num_samples", INT32, 1)],
    attrs=[Attr("replacement", BOOL, False)],
)
export_op(
    "multinomial",
    lambda key, x, count, replacement: emit(
        "multinomial", x=x, num_samples=static_ints([count])[0], replacement=replacement
    ),
)
import_op(
    "binomial",
    ops.binomial,
    inputs=[Input("count", legacy="count"), Input("prob", legacy="prob")],
    outputs=["out"],
)


@exports("binomial")
def _export_binomial(key: Any, count: Tensor, prob: Tensor) -> Any:
    count, prob = ops.broadcast_tensors([count.astype("float64"), prob.astype("float64")])
    return emit("binomial", count=count, prob=prob)


import_op(
    "exponential",
    lambda x, rate: -(1 - ops.rand_like(x)).log() / rate,
    inputs=["x"],
    attrs=[Attr("lam", FLOAT32, 1.0, legacy="lambda")],
)


@imports("dirichlet", inputs=["alpha"])
def _import_dirichlet(alpha: Tensor) -> Tensor:
    draws = ops.standard_gamma(alpha)
    return draws / draws.sum(-1, keepdim=True)


# Ops of Sampan's that are exported as several of Paddle's, or as none.

export_op("next_key", lambda: UNUSED)
export_op("derive_key", lambda *_: UNUSED)
