"""Paddle 1.8 reads ``stop_gradient`` in the backward pass, so it also holds for earlier uses."""

from __future__ import annotations

import functools
from typing import Any

from paddle.fluid._adapting import session
from paddle.fluid._operators import _is_from_script
from sampan.autograd.hooks import NodeHooks
from sampan.core import Tensor, ops
from sampan.core.tensor import method
from sampan.static import in_static_mode


@functools.cache
def install() -> None:
    """From now on, a script that sets it in `fluid`'s dynamic mode zeroes what flows back."""
    modern: Any = Tensor.stop_gradient
    convert: Any = Tensor.astype

    def set_flag(tensor: Tensor, stops: bool) -> None:
        if not in_static_mode() and (node := tensor._node) is not None:
            key = "stop_gradient", tensor._output
            if not stops and node.watchers is not None:
                node.watchers.hooks.pop(key, None)
            elif (
                stops
                and not tensor.stop_gradient
                and session.results is not None
                and _is_from_script()
            ):
                NodeHooks.of(tensor, "stop_gradient").hooks[key] = tensor._output, ops.zeros_like
        modern.__set__(tensor, stops)

    flag: Any = property(modern.__get__, set_flag, doc=modern.__doc__)
    method(flag, "stop_gradient")

    @method
    @functools.wraps(convert)
    def astype(x: Tensor, *args: Any, **kwargs: Any) -> Any:
        result = convert(x, *args, **kwargs)
        # Stopping the result must not stop `x` too.
        is_shared = result is x and session.results is not None and not x.stop_gradient
        return ops.clone(x) if is_shared and _is_from_script() else result
