"""Finds the line of a user's code that called an op."""

from __future__ import annotations

import sys
from typing import NamedTuple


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
        ours = ("sampan", "paddle", "contextlib")
        while frame.f_back and frame.f_globals.get("__name__", "").partition(".")[0] in ours:
            frame = frame.f_back
        return Location(frame.f_code.co_filename, frame.f_lineno)

    def __str__(self) -> str:
        purpose = self.gradient_of and f", for the gradient of {self.gradient_of}"
        return f'File "{self.file}", line {self.line}{purpose}'
