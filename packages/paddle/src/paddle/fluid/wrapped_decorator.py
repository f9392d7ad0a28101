"""Decorators that keep a function's signature."""

import functools
from collections.abc import Callable
from contextlib import contextmanager as signature_safe_contextmanager
from typing import Any

__all__ = ["signature_safe_contextmanager", "wrap_decorator"]


def wrap_decorator(decorator_func: Callable[..., Any]) -> Callable[..., Any]:
    """Return a decorator that also copies the name and the signature."""
    return lambda function: functools.wraps(function)(decorator_func(function))
