"""Compiles a C++ operator, and differentiates through it."""

from pathlib import Path

import paddle
from paddle.utils.cpp_extension import load

ops = load("leaky_ops", [Path(__file__).with_name("leaky.cc")])

x = paddle.to_tensor([-4.0, 3.0], stop_gradient=False)
y = ops.leaky(x, slope=0.5)
y.sum().backward()
assert (y.tolist(), x.grad.tolist()) == ([-2, 3], [0.5, 1])
