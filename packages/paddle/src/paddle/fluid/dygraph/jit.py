"""Paddle 1.8's ways to turn dynamic code into a program."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from paddle import _lazy
from sampan import jit, static

__all__ = ["ProgramTranslator", "declarative", "dygraph_to_static_func"]


def declarative(dygraph_func: Callable[..., Any]) -> Any:
    """Return the function as `paddle.jit.to_static` converts it."""
    return jit.to_static(dygraph_func)


dygraph_to_static_func = declarative


class ProgramTranslator:
    """Converts functions, and switches conversion on and off."""

    @classmethod
    def get_instance(cls) -> ProgramTranslator:
        """Return a translator. All share one switch."""
        return cls()

    def enable(self, enable_declarative: bool) -> None:
        """Choose whether converted functions run as graphs."""
        jit.enable_to_static(enable_declarative)

    def get_func(self, dygraph_func: Callable[..., Any]) -> Any:
        """Return the converted function."""
        return declarative(dygraph_func)

    def get_output(self, dygraph_func: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
        """Call the converted function."""
        return declarative(dygraph_func)(*args, **kwargs)

    def get_program(self, dygraph_func: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
        """Return a call's main program, an empty startup program, its inputs and outputs."""
        function = jit.to_static(dygraph_func, full_graph=True)
        function(*args, **kwargs)
        traced = function.concrete_program
        outputs = traced.outputs if isinstance(traced.outputs, (list, tuple)) else [traced.outputs]
        return traced.main_program, static.Program(), traced.inputs, list(outputs)


__getattr__, __dir__ = _lazy.attach(__name__)
