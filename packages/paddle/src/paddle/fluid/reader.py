"""Paddle 1.8's loaders, which take generators."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from paddle import _lazy
from paddle._modes import in_dynamic_mode
from paddle.base.executor import started_loaders
from paddle.fluid._children import CleanupFuncRegistrar
from paddle.fluid.core import EnforceNotMet, EOFException
from paddle.fluid.data_feeder import column
from sampan import dataloader
from sampan.core import DenseTensor, to_tensor
from sampan.core.dispatch.modes import using_mode
from sampan.dataloader import readers
from sampan.dataloader.feed import as_feed, as_places, feeds
from sampan.dataloader.samplers import batched
from sampan.static import Program, Variable

if TYPE_CHECKING:
    from typing_extensions import Self

__all__ = ["CleanupFuncRegistrar", "DataLoader", "PyReader"]

QUEUE_GET_TIMEOUT = 60
"""How many seconds a loader waits for its process."""


class _Pass:
    """An iterator that also has Python 2's ``next``."""

    def __init__(self, items: Iterator[Any]) -> None:
        self.next = items.__next__

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> Any:
        return self.next()


class GeneratorLoader:
    """Batches from a generator: as tensors, as feeds, or to the Executor once it is started."""

    def __init__(
        self,
        feed_list: Sequence[Variable] | None = None,
        capacity: int | None = None,
        use_double_buffer: bool = True,
        iterable: bool = True,
        return_list: bool = False,
        use_multiprocess: bool = False,
        drop_last: bool = True,
    ) -> None:
        self._variables, self._capacity = list(feed_list or ()), capacity or 2
        self.iterable, self._return_list = iterable, return_list
        self._is_multiprocess, self._drop_last = use_multiprocess, drop_last
        self._reader: readers.Reader | None = None
        self._epoch: Iterator[list[DenseTensor]] = iter(())
        self._own_pass: Iterator[Any] | None = None

    def set_batch_generator(self, reader: readers.Reader, places: Any = None) -> Self:
        """Take a reader of batches, each with an array for each field."""
        self._reader, self._places = reader, len(as_places(places))
        return self

    def set_sample_list_generator(self, reader: readers.Reader, places: Any = None) -> Self:
        """Take a reader of lists of samples."""

        def stacked(samples: Sequence[Any]) -> list[Any]:
            fields = list(zip(*samples, strict=True))
            if not self._variables:
                return fields
            return [
                column(x, field, "cpu") for x, field in zip(self._variables, fields, strict=True)
            ]

        return self.set_batch_generator(readers.map_readers(stacked, reader), places)

    def set_sample_generator(
        self, reader: readers.Reader, batch_size: int, drop_last: bool = True, places: Any = None
    ) -> Self:
        """Take a reader of samples."""
        return self.set_sample_list_generator(readers.batch(reader, batch_size, drop_last), places)

    def _produce(self) -> Iterator[list[tuple[Any, Any]]]:
        """Yield each batch as plain data: an array and a LoD for each field."""
        assert self._reader is not None
        with using_mode(None):
            batches = iter(self._reader())
        while True:
            with using_mode(None):
                if (batch := next(batches, None)) is None:
                    return
                fields = (
                    as_feed(batch, self._variables).values()
                    if self._variables or isinstance(batch, Mapping)
                    else batch
                )
                plain = [
                    _plain(at, field)
                    for at, field in enumerate(
                        [fields] if isinstance(fields, np.ndarray) else fields
                    )
                ]
            yield plain

    def _batches(self) -> Iterator[list[DenseTensor]]:
        if self._reader is None:
            raise RuntimeError("The loader has no generator. Call one of its set_ methods first.")
        if self._is_multiprocess:
            source = readers.in_processes([self._produce], self._capacity, QUEUE_GET_TIMEOUT)
        else:
            source = self._produce()
        try:
            for fields in source:
                with using_mode(None):
                    batch = [DenseTensor(to_tensor(array)) for array, _ in fields]
                for dense, (_, lod) in zip(batch, fields, strict=True):
                    dense.set_lod(lod)
                yield batch
        except Exception as error:
            raise EnforceNotMet(
                f"Blocking queue is killed because the data reader raises "
                f"{type(error).__name__}: {error}"
            ) from error

    def __iter__(self) -> Iterator[Any]:
        # Only its caller holds this pass, so that leaving a loop ends the pass's process.
        self._own_pass = None
        return _Pass(self._items())

    def __next__(self) -> Any:
        self._own_pass = self._own_pass or self._items()
        return next(self._own_pass)

    next = __next__

    def _items(self) -> Iterator[Any]:
        if in_dynamic_mode():
            return ([dense._tensor for dense in batch] for batch in self._batches())
        if self._return_list:
            return batched(self._batches(), self._places, self._drop_last)
        return feeds(self._batches(), self._variables, self._places, self._drop_last)

    __call__ = __iter__

    def start(self) -> None:
        """Have each run of a program that reads these variables take the next batch."""
        self._epoch = self._batches()
        started_loaders.add(self)

    def reset(self) -> None:
        """End the epoch that `start` began."""
        self._epoch, self._own_pass = iter(()), None
        started_loaders.discard(self)

    _reset = reset

    def _next_feed(self, program: Program) -> dict[str, Any]:
        """Return the next batch, if the loader's variables are the program's."""
        own = (program.global_block().vars.get(x.name) for x in self._variables)
        # A clone's variables keep their serial numbers.
        pairs = zip(own, self._variables, strict=True)
        if not any(x is not None and x._serial == y._serial for x, y in pairs):
            return {}
        if (batch := next(self._epoch, None)) is None:
            raise EOFException("There is no next batch. Call the loader's reset, and then start.")
        return as_feed(batch, self._variables)


def _plain(position: int, field: Any) -> tuple[Any, Any]:
    try:
        return np.asarray(field), field.lod() if isinstance(field, DenseTensor) else []
    except ValueError as error:
        raise ValueError(
            f"field {position} of a batch is ragged. Give it a LoD, or pad it. {error}"
        ) from None


class PyReader(GeneratorLoader):
    """The same loader under its older names."""

    decorate_batch_generator = decorate_tensor_provider = GeneratorLoader.set_batch_generator
    decorate_paddle_reader = GeneratorLoader.set_sample_list_generator
    decorate_sample_list_generator = GeneratorLoader.set_sample_list_generator

    def decorate_sample_generator(
        self,
        sample_generator: readers.Reader,
        batch_size: int,
        drop_last: bool = True,
        places: Any = None,
    ) -> Self:
        """Take a reader of samples."""
        return self.set_sample_generator(sample_generator, batch_size, drop_last, places)


class DataLoader(dataloader.DataLoader):
    """A `paddle.io.DataLoader`, or with `from_generator` a loader of a generator's batches."""

    from_generator = GeneratorLoader

    @staticmethod
    def from_dataset(dataset: Any, places: Any, drop_last: bool = True) -> Iterable[Any]:
        """Return the feeds of a dataset of slot files, in lists with one for each place."""
        return _DatasetLoader(dataset, len(as_places(places)), drop_last)


class _DatasetLoader:
    def __init__(self, *settings: Any) -> None:
        self._settings = settings

    def __iter__(self) -> Iterator[Any]:
        return batched(*self._settings)

    __call__ = __iter__


__getattr__, __dir__ = _lazy.attach(__name__)
