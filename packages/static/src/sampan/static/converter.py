"""The hook through which programs reach Paddle's op sets, which `sampan.inference` converts."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any, Protocol

__all__ = ["Converter", "converter", "register_converter"]


class Converter(Protocol):
    """What a Program needs for the methods that speak of Paddle's ops."""

    def serialize(self, program: Any) -> bytes:
        """Return a whole Program as a ProgramDesc."""

    def parse(self, data: bytes) -> Any:
        """Return the Program that a file's bytes describe."""

    def append_op(
        self,
        program: Any,
        type: str | None,
        inputs: Mapping[str, Any],
        outputs: Mapping[str, Any],
        attrs: Mapping[str, Any],
        release: int | None,
    ) -> None:
        """Call one of Paddle's ops, in ``program`` or, if that is None, in the current mode."""


_load: Callable[[], Converter] | None = None


def register_converter(load: Callable[[], Converter]) -> None:
    """Say how to get the converter. ``load`` is called at each use, so it may import lazily."""
    global _load
    _load = load


def converter(caller: str) -> Converter:
    """Return the converter, or raise an error that says where to get one."""
    if _load is None:
        raise ImportError(
            f"{caller} needs Paddle's op sets. Install sampan-inference, and import "
            "sampan.inference or paddle.static first."
        )
    return _load()
