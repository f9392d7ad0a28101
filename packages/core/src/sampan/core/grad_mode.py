"""Turns the recording of ops for autograd on and off, for the calling thread."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable, Generator
from typing import Any, TypeVar, cast

from sampan.kernels import _native

_Function = TypeVar("_Function", bound=Callable[..., Any])


def is_grad_enabled() -> bool:
    """Return whether this thread records ops for autograd."""
    return _native.is_grad_enabled()


class _GradMode(_native.GradScope):
    """A context manager that is also a decorator, of generator functions too."""

    def __init__(self, enabled: bool) -> None:
        self._choose(enabled)
        self._enabled = enabled

    def __call__(self, function: _Function) -> _Function:
        def call(*args: Any, **kwargs: Any) -> Any:
            with _GradMode(self._enabled):
                return function(*args, **kwargs)

        def generate(*args: Any, **kwargs: Any) -> Generator[Any, Any, Any]:
            generator = function(*args, **kwargs)
            resume, received = generator.send, None
            while True:
                try:
                    with _GradMode(self._enabled):
                        item = resume(received)
                except StopIteration as stop:
                    return stop.value
                try:
                    resume, received = generator.send, (yield item)
                except BaseException as error:
                    resume, received = generator.throw, error

        wrapper = generate if inspect.isgeneratorfunction(function) else call
        return cast(_Function, functools.wraps(function)(wrapper))


class no_grad(_GradMode):
    """Stops recording, inside a ``with`` block or a decorated function.

    Args:
        func: The function, if the class itself is the decorator.

    >>> x = paddle.to_tensor(1.0, stop_gradient=False)
    >>> with paddle.no_grad():
    ...     print((x * 2).stop_gradient)
    True
    """

    def __new__(cls, func: Callable[..., Any] | None = None) -> Any:
        """Also serve as a decorator without the parentheses."""
        return super().__new__(cls) if func is None else cls()(func)

    def __init__(self) -> None:
        super().__init__(False)


class enable_grad(_GradMode):
    """Resumes recording, inside a ``with`` block or a decorated function."""

    def __init__(self) -> None:
        super().__init__(True)


class set_grad_enabled(_GradMode):
    """Turns recording on or off at once. Used in ``with``, it restores the mode afterward."""

    def __init__(self, mode: bool) -> None:
        super().__init__(bool(mode))
        super().__enter__()

    def __enter__(self) -> None:
        self.__exit__()
        super().__enter__()

    def __call__(self, function: _Function) -> _Function:
        """Decorate ``function``, leaving the current mode as it was."""
        self.__exit__()
        return super().__call__(function)
