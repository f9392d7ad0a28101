"""Users' ops in Python."""

from __future__ import annotations

import functools
import types
from collections.abc import Callable
from typing import Any

from sampan.core.dispatch import op as dispatch


def op(infer: Callable[..., Any], **options: Any) -> Callable[[Any], dispatch.Op[Any]]:
    """Define an op by a body that takes the array library first, as core's `op` does.

    Its name has a namespace, so no built-in op, kernel or pass of that name takes its place.
    """

    def define(body: Any) -> dispatch.Op[Any]:
        own = types.FunctionType(
            body.__code__, body.__globals__, None, body.__defaults__, body.__closure__
        )
        functools.update_wrapper(own, body)
        own.__kwdefaults__, name = body.__kwdefaults__, body.__name__.lstrip("_")
        own.__name__ = f"python_op.{name}"
        made: dispatch.Op[Any] = dispatch.Op(own, infer, False, **options)
        made.__name__ = name
        return made

    return define
