"""Paddle 1.8's ways to turn dynamic code into a program."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Callable, Sequence
from typing import Any, ClassVar

from paddle import _lazy
from paddle.fluid.dygraph.checkpoint import save_traced
from sampan import jit, static
from sampan.io.atomic.save import PathLike
from sampan.jit.save_load import evaluating
from sampan.jit.static_function import is_to_static_enabled, latest_traced
from sampan.nn import Layer

__all__ = ["ProgramTranslator", "declarative", "dygraph_to_static_func"]


def declarative(dygraph_func: Callable[..., Any]) -> Any:
    """Return the function as `paddle.jit.to_static` converts it."""
    return jit.to_static(dygraph_func)


dygraph_to_static_func = declarative


class ProgramTranslator:
    """Converts functions, and switches conversion on and off."""

    _instance: ClassVar[ProgramTranslator | None] = None

    def __new__(cls) -> ProgramTranslator:
        """Return the only translator."""
        cls._instance = cls._instance or super().__new__(cls)
        return cls._instance

    @classmethod
    def get_instance(cls) -> ProgramTranslator:
        """Return the only translator."""
        return cls()

    @property
    def enable_declarative(self) -> bool:
        """What `enable` last chose."""
        return is_to_static_enabled()

    def save_inference_model(
        self,
        dirname: PathLike,
        feed: Sequence[int] | None = None,
        fetch: Sequence[int] | None = None,
    ) -> None:
        """Save the function that was traced last, with inputs and outputs at these positions."""
        if (function := latest_traced()) is None:
            raise RuntimeError("save_inference_model: no declarative function has been called.")
        owner = function.class_instance
        with evaluating(owner) if isinstance(owner, Layer) else contextlib.nullcontext():
            save_traced(dirname, function, None, feed, fetch)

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
