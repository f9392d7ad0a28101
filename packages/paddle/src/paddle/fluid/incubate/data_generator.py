"""Turns raw lines into those of a slot file, as a dataset's ``pipe_command`` does."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

from sampan.dataloader.samplers import batched

__all__ = ["DataGenerator", "MultiSlotDataGenerator", "MultiSlotStringDataGenerator"]

Sample = Iterable[tuple[str, Sequence[Any]]]


class DataGenerator:
    """Prints samples, each a list of slots' names and values. Define `generate_sample`."""

    batch_size_ = 32

    def set_batch(self, batch_size: int) -> None:
        """Choose how many samples `generate_batch` gets at once."""
        self.batch_size_ = batch_size

    def generate_sample(self, line: str | None) -> Callable[[], Iterable[Sample | None]]:
        """Return a reader of the samples in a line."""
        raise NotImplementedError(f"{type(self).__name__} does not define generate_sample.")

    def generate_batch(self, samples: list[Sample]) -> Callable[[], Iterable[Sample]]:
        """Return a reader of a batch's samples, which a subclass may change."""
        return lambda: samples

    def run_from_stdin(self) -> None:
        """Print the samples in the lines of the standard input."""
        self._print(sys.stdin)

    def run_from_memory(self) -> None:
        """Print the samples that `generate_sample` gives for no line."""
        self._print([None])

    def _print(self, lines: Iterable[str | None]) -> None:
        samples = (x for line in lines for x in self.generate_sample(line)() if x is not None)
        for batch in batched(samples, self.batch_size_, False):
            sys.stdout.writelines(map(self._gen_str, self.generate_batch(batch)()))

    def _gen_str(self, line: Sample) -> str:
        def fields() -> Iterator[Any]:
            for name, values in line:
                if not len(values):
                    raise ValueError(f"The slot {name!r} has no values, but needs at least one.")
                yield from (len(values), *values)

        return " ".join(map(str, fields())) + "\n"


class MultiSlotDataGenerator(DataGenerator):
    """Prints slots of numbers."""


class MultiSlotStringDataGenerator(DataGenerator):
    """Prints slots of numbers that are text already."""
