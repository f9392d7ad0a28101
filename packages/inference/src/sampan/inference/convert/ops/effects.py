"""Assertions, writes to state, and the cut that stops a gradient."""

from __future__ import annotations

import builtins
import weakref

from sampan.core import Tensor, is_grad_enabled
from sampan.core.dispatch.shape_inference import Spec
from sampan.inference.convert.schema import define, defines
from sampan.static.ir.assertions import CHECK_TOKEN, check, new_token
from sampan.static.ir.builder import FreezingBuilder, GraphBuilder, current_builder
from sampan.static.ir.graph import Value
from sampan.static.ir.variable import Variable

ERRORS: dict[str, type[Exception]] = {
    name: kind
    for name, kind in vars(builtins).items()
    if isinstance(kind, type) and issubclass(kind, Exception)
    if not name.startswith(("Unicode", "ExceptionGroup"))  # A message alone cannot make these.
}
"""The exceptions that a file may name."""

_tokens = weakref.WeakKeyDictionary[GraphBuilder, Tensor]()


def _token() -> Tensor:
    """Return the one token of this recording, in which a loop may be traced several times."""
    recorder = current_builder()
    assert recorder is not None
    if recorder not in _tokens:
        real = _tokens[recorder] = new_token(CHECK_TOKEN)
        if isinstance(recorder, FreezingBuilder):
            # A constant would be copied before it is edited, and the copy dropped as unused.
            _tokens[recorder] = Variable(
                Value(real.name, Spec([], real.dtype), source=lambda: real)
            )
    return _tokens[recorder]


define("assign_out(x _output)", lambda x: x)
define("share_data(x)", lambda x: x.detach() if is_grad_enabled() else x)


# Paddle ignores the last two attributes, and always raises ValueError.
@defines("assert(cond _data*; _summarize:l=-1 sampan_error:s='ValueError' sampan_message:s='')")
def _assert(holds: Tensor, kind: str, message: str) -> tuple[()]:
    check(_token(), ~holds.astype("bool"), ERRORS[kind](message or "A check failed."))
    return ()
