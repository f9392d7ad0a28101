"""Finds the line of a user's code that called an op."""

from __future__ import annotations

import functools
import sys
from typing import NamedTuple


@functools.cache
def _is_ours(module: str) -> bool:
    return module.partition(".")[0] in ("sampan", "paddle", "contextlib")


class Location(NamedTuple):
    """The line of a user's code that called an op."""

    file: str
    line: int
    # For part of a backward pass: the forward op, which is the one on that line.
    gradient_of: str = ""

    @staticmethod
    def of_caller() -> Location:
        """Return the innermost line on the stack that is not in Sampan."""
        frame = sys._getframe(1)
        while (caller := frame.f_back) and _is_ours(frame.f_globals.get("__name__", "")):
            frame = caller
        return Location(frame.f_code.co_filename, frame.f_lineno)

    def __str__(self) -> str:
        purpose = self.gradient_of and f", for the gradient of {self.gradient_of}"
        return f'File "{self.file}", line {self.line}{purpose}'
