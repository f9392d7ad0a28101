"""LoD, the levels of detail that divide a tensor's rows into sequences, and those into groups."""

from __future__ import annotations

import abc
import itertools
import operator
from collections.abc import Sequence


def _as_levels(caller: str, levels: Sequence[Sequence[int]]) -> list[list[int]]:
    try:
        return [list(map(operator.index, level)) for level in levels]
    except TypeError:
        raise TypeError(
            f"{caller}: expected a list of integers for each level, not {levels!r:.200}."
        ) from None


def _is_valid(lod: list[list[int]], rows: int | None) -> bool:
    ends = [*(len(level) - 1 for level in lod[1:]), rows]
    return all(
        level[:1] == [0] and level == sorted(level) and end in (None, level[-1])
        for level, end in zip(lod, ends, strict=False)
    )


class LoDMixin(abc.ABC):
    """Values with a LoD: for each level, the offsets at which it divides the next one."""

    _lod: Sequence[list[int]] = ()

    @abc.abstractmethod
    def shape(self) -> list[int]:
        """Return the size of each dimension."""

    @abc.abstractmethod
    def _is_initialized(self) -> bool: ...

    def _rows(self) -> int | None:
        return (self.shape() or [0])[0] if self._is_initialized() else None

    def lod(self) -> list[list[int]]:
        """Return the offsets at each level, the outermost first."""
        return [list(level) for level in self._lod]

    def set_lod(self, lod: Sequence[Sequence[int]]) -> None:
        """Set the offsets at each level."""
        levels = _as_levels("set_lod", lod)
        if not _is_valid(levels, self._rows()):
            raise ValueError(
                f"set_lod: the offsets are {levels!s:.200} and the shape is {self.shape()}, but "
                "each level must rise from 0 to the number of the next one's sequences, or of rows."
            )
        self._lod = levels

    def recursive_sequence_lengths(self) -> list[list[int]]:
        """Return the lengths of the sequences at each level, the outermost first."""
        return [[end - start for start, end in itertools.pairwise(level)] for level in self._lod]

    def set_recursive_sequence_lengths(
        self, recursive_sequence_lengths: Sequence[Sequence[int]]
    ) -> None:
        """Set the lengths of the sequences at each level. The values may be set later."""
        lengths = _as_levels("set_recursive_sequence_lengths", recursive_sequence_lengths)
        levels = [[0, *itertools.accumulate(level)] for level in lengths]
        if not _is_valid(levels, None):
            raise ValueError(
                f"set_recursive_sequence_lengths: the lengths are {lengths!s:.200}, but none may "
                "be negative, and each level's must add up to the number of the next one's."
            )
        self._lod = levels

    def has_valid_recursive_sequence_lengths(self) -> bool:
        """Return whether the innermost lengths add up to the number of rows."""
        return _is_valid(self.lod(), self._rows())
