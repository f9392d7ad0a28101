"""Turns lists of samples into feeds."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from paddle import _lazy
from paddle.fluid.framework import Program, cpu_places, default_main_program
from sampan.core import DenseTensor
from sampan.core.dispatch.modes import using_mode
from sampan.core.dispatch.shape_inference import UNKNOWN
from sampan.core.dtypes import DTypeLike, as_dtype
from sampan.core.places import PlaceLike
from sampan.static import Variable

__all__ = ["DataFeeder", "convert_dtype"]

Feed = dict[str, DenseTensor]
Batch = Iterable[Sequence[Any]]


def convert_dtype(dtype: DTypeLike) -> str:
    """Return the name of a dtype, such as "float32"."""
    return as_dtype(dtype).label


def column(variable: Variable, items: Sequence[Any], place: PlaceLike) -> DenseTensor:
    """Stack what the samples have for ``variable``, with their sequences end to end."""
    lengths, shape = [], list(variable.shape)
    try:
        for _ in range(variable.lod_level):
            lengths.append([len(sequence) for sequence in items])
            items = [item for sequence in items for item in sequence]
        array = np.array(items, variable.dtype.numpy)
        if array.ndim != len(shape) and shape.count(UNKNOWN) <= 1:
            array = array.reshape(shape)
    except (TypeError, ValueError) as error:
        raise ValueError(
            f"DataFeeder: the samples do not fit {variable.name}, which has shape {shape} and "
            f"lod_level {variable.lod_level}: {error}"
        ) from None
    tensor: Any = DenseTensor()
    tensor.set(array, place)
    if lengths:
        tensor.set_recursive_sequence_lengths(lengths)
    result: DenseTensor = tensor
    return result


class DataFeeder:
    """Makes feeds from samples that have an item for each variable or name in ``feed_list``."""

    def __init__(
        self, feed_list: Sequence[Variable | str], place: PlaceLike, program: Program | None = None
    ) -> None:
        for each in feed_list:
            if not isinstance(each, (Variable, str)):
                raise TypeError(f"DataFeeder: feed_list holds {each!r}, not a Variable or a name.")
        block = (program or default_main_program()).global_block()
        self._variables = [block.var(v) if isinstance(v, str) else v for v in feed_list]
        self.feed_names, self.place = [variable.name for variable in self._variables], place
        self.feed_shapes = [variable.shape for variable in self._variables]
        self.feed_dtypes = [variable.dtype for variable in self._variables]
        self.feed_lod_level = [variable.lod_level for variable in self._variables]

    def feed(self, iterable: Batch) -> Feed:
        """Return the feed for one batch of samples."""
        samples = list(iterable)
        for sample in samples:
            if len(sample) != len(self.feed_names):
                raise ValueError(
                    f"DataFeeder: a sample has {len(sample)} items, but feed_list is "
                    f"{self.feed_names}."
                )
        with using_mode(None):
            return {
                variable.name: column(variable, [sample[at] for sample in samples], self.place)
                for at, variable in enumerate(self._variables)
            }

    def feed_parallel(
        self, iterable: Sequence[Batch], num_places: int | None = None
    ) -> Iterator[Feed]:
        """Yield a feed for each device's batch."""
        if len(iterable) != (count := len(cpu_places(num_places))):
            raise ValueError(
                f"feed_parallel: there are {len(iterable)} batches for {count} places."
            )
        return map(self.feed, iterable)

    def decorate_reader(
        self,
        reader: Callable[[], Iterable[Batch]],
        multi_devices: bool,
        num_places: int | None = None,
        drop_last: bool = True,
    ) -> Callable[[], Iterator[Feed | list[Feed]]]:
        """Return a reader of feeds, or for ``multi_devices`` of lists with one for each place."""

        def read() -> Iterator[Feed | list[Feed]]:
            feeds, count = map(self.feed, reader()), len(cpu_places(num_places))
            if not multi_devices:
                yield from feeds
            while group := list(itertools.islice(feeds, count)):
                if len(group) == count or not drop_last:
                    yield group

        return read


__getattr__, __dir__ = _lazy.attach(__name__)
