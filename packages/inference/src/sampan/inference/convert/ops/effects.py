"""Assertions, writes to state, and the copy that stops a gradient."""

from __future__ import annotations

import builtins
import weakref

from sampan.core import Tensor, is_grad_enabled, ops
from sampan.core.dispatch.shape_inference import Spec
from sampan.core.ops.shape import broadcast_like
from sampan.core.ops.sizes import is_shape_fixed
from sampan.inference.convert.exporter import UNUSED, exporter, exports
from sampan.inference.convert.nodes import Node
from sampan.inference.convert.schema import INT64, STRING, Attr, Input, import_op, imports
from sampan.static.ir.assertions import CHECK_TOKEN, check, new_token
from sampan.static.ir.builder import FreezingBuilder, GraphBuilder, current_builder
from sampan.static.ir.graph import Value
from sampan.static.ir.variable import Variable

import_op("assign_out", lambda x: x, inputs=["x", Input("output", unused=True)])
import_op("share_data", lambda x: x.detach() if is_grad_enabled() else x, inputs=["x"])
_tokens = weakref.WeakKeyDictionary[GraphBuilder, Tensor]()


def _token() -> Tensor:
    """Return the one token of this recording, in which a loop may be traced several times."""
    builder = current_builder()
    assert builder is not None
    if builder not in _tokens:
        real = _tokens[builder] = new_token(CHECK_TOKEN)
        if isinstance(builder, FreezingBuilder):
            # A constant would be copied before it is edited, and the copy dropped as unused.
            _tokens[builder] = Variable(Value(real.name, Spec([], real.dtype), source=lambda: real))
    return _tokens[builder]


# The exceptions that a file may name.
ERRORS: dict[str, type[Exception]] = {
    name: kind
    for name, kind in vars(builtins).items()
    if isinstance(kind, type) and issubclass(kind, Exception)
    if not name.startswith(("Unicode", "ExceptionGroup"))  # A message alone cannot make these.
}


# Paddle ignores the last two attributes, and always raises ValueError.
@imports(
    "assert",
    inputs=["cond", Input("data", is_list=True, unused=True)],
    attrs=[
        Attr("summarize", INT64, -1, unused=True),
        Attr("sampan_error", STRING, "ValueError"),
        Attr("sampan_message", STRING, ""),
    ],
)
def _import_assert(holds: Tensor, kind: str, message: str) -> tuple[()]:
    check(_token(), ~holds.astype("bool"), ERRORS[kind](message or "A check failed."))
    return ()


@exports("check")
def _export_check(token: Tensor, fails: Tensor, error: BaseException) -> Value:
    own = exporter()
    known = own.lookup(fails).constant
    if known is None or known._array().any():
        # A class of the user's may not exist where the file is opened.
        kind = next((each for each in type(error).__mro__ if each in ERRORS.values()), Exception)
        text = str(error.args[0] if len(error.args) == 1 else error)
        message = text if kind is type(error) else f"{type(error).__name__}: {text}"
        holds = own.operand(ops.logical_not(fails).reshape([1]))
        arguments = {"sampan_error": kind.__name__, "sampan_message": message}
        own.add(Node("assert", {"cond": holds, "data": [holds], **arguments}, []))
    return UNUSED


@exports("not_squeezed")
def _export_not_squeezed(x: Tensor, axes: tuple[int, ...]) -> Tensor:
    for axis in axes:
        message = f"squeeze: axis {axis} has size 1, but the model was saved for other sizes."
        _export_check(x, ops.shape(x)[axis] == 1, ValueError(message))
    return x


# Ops of Sampan's that are exported as several of Paddle's, or as none.


@exports("overwrite")
def _export_overwrite(target: Tensor, value: Tensor) -> Tensor | Value:
    if exporter().lookup(target) is UNUSED:
        return UNUSED
    is_whole = value.shape == target.shape and is_shape_fixed(value) and is_shape_fixed(target)
    return (value if is_whole else broadcast_like(value, target)).astype(target.dtype)
