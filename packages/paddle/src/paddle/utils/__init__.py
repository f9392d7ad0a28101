"""Utilities."""

from __future__ import annotations

import functools
import importlib
import re
import warnings
from collections.abc import Callable, Iterable
from types import ModuleType
from typing import Any

from paddle import _lazy, version
from paddle.utils.layers_utils import *
from sampan.core import enable_grad, ops
from sampan.core.dispatch.modes import using_mode

__all__ = ["deprecated", "require_version", "run_check", "try_import"]


def try_import(module_name: str, err_msg: str | None = None) -> ModuleType:
    """Import a module, or say that it must be installed.

    Args:
        module_name: The name to import.
        err_msg: The message of the ImportError, in place of the usual one.

    >>> paddle.utils.try_import("math").sqrt(4)
    2.0
    """
    try:
        return importlib.import_module(module_name)
    except ImportError as error:
        raise ImportError(
            err_msg or f"Importing {module_name} failed. Install it first."
        ) from error


def deprecated(
    update_to: str = "", since: str = "", reason: str = "", level: int = 0
) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    """Mark a function as outdated: in its docs, at ``level`` 1 with a warning, at 2 an error."""
    parts = {"It is deprecated since {}.": since, "Use {} instead.": update_to, "{}": reason}
    advice = " ".join(text.format(value) for text, value in parts.items() if value)

    def decorate(function: Callable[..., Any]) -> Callable[..., Any]:
        @functools.wraps(function)
        def call(*args: Any, **kwargs: Any) -> Any:
            if level >= 2:
                raise RuntimeError(f"{function.__name__} has been removed. {advice}")
            if level:
                warnings.warn(f"{function.__name__} is deprecated. {advice}", DeprecationWarning, 2)
            return function(*args, **kwargs)

        call.__doc__ = f"Warning: deprecated. {advice}\n\n{function.__doc__ or ''}"
        return call

    return decorate


def _numbers(text: str) -> list[int]:
    if not re.fullmatch(r"\d+(\.\d+){0,3}", text):
        raise ValueError(f"require_version: {text!r} is not a version such as '2.6.0'.")
    return [*map(int, text.split(".")), 0, 0, 0][:4]


def require_version(min_version: str, max_version: str | None = None) -> None:
    """Raise unless the version of Paddle's API lies in a range."""
    own = f"{version.major}.{version.minor}.{version.patch}"
    if not _numbers(min_version) <= _numbers(own) <= _numbers(max_version or own):
        raise RuntimeError(
            f"The version is {own}, but must be from {min_version} to {max_version or 'any'}."
        )


def run_check() -> None:
    """Check a product and its gradient on the current device, and say that they work."""
    with using_mode(None), enable_grad():
        x = ops.ones([8, 8]).requires_grad_()
        (x @ x).sum().backward()
        if x.grad is None or not (x.grad == 16).all():
            raise RuntimeError(f"run_check: a gradient that should be 16 is {x.grad}.")
    print(f"Sampan works on {x.place}.")


__getattr__, __dir__ = _lazy.attach(__name__)
