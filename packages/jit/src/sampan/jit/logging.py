"""What to_static reports, through the logger ``sampan.jit``."""

from __future__ import annotations

import dataclasses
import logging
import sys

_logger = logging.getLogger("sampan.jit")


@dataclasses.dataclass
class _Channel:
    """Messages that a user may ask to see without setting up logging."""

    is_shown: bool = False
    also_to_stdout: bool = False

    def choose(self, caller: str, level: int | None, also_to_stdout: bool) -> None:
        if not isinstance(level, (int, type(None))):
            raise TypeError(f"{caller}: level must be an integer, not {level!r}.")
        self.is_shown, self.also_to_stdout = (level or 0) > 0, also_to_stdout

    def report(self, message: str) -> None:
        _logger.info("%s", message)
        if self.is_shown:
            for stream in (sys.stderr, sys.stdout)[: 1 + self.also_to_stdout]:
                print(f"to_static: {message}", file=stream)


decisions, converted_code = _Channel(), _Channel()


def set_verbosity(level: int | None = 0, also_to_stdout: bool = False) -> None:
    """With a level above 0, print to stderr why a function runs eagerly or needs static shapes."""
    decisions.choose("set_verbosity", level, also_to_stdout)


def set_code_level(level: int | None = 100, also_to_stdout: bool = False) -> None:
    """With a level above 0, print to stderr the code of each function when it is converted."""
    converted_code.choose("set_code_level", level, also_to_stdout)
