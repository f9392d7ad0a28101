"""Datasets of slot files, which ``Executor.train_from_dataset`` feeds to a program."""

from __future__ import annotations

import math
import os
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

import numpy as np

from sampan.core import DenseTensor
from sampan.core.dispatch.modes import using_mode
from sampan.core.progress import progress
from sampan.core.ranks import launched_rank
from sampan.dataloader._checks import as_count
from sampan.dataloader._slot_files import Records, Slot, read_slots

__all__ = ["InMemoryDataset", "QueueDataset"]

Feed = dict[str, DenseTensor]


class QueueDataset:
    """Reads its files in order while it is used. Iterating gives a feed for each batch."""

    def __init__(self) -> None:
        self.filelist: list[str] = []
        self.batch_size, self.thread_num, self._command = 1, 1, "cat"
        self._slots: list[Slot] = []

    def init(
        self,
        batch_size: int = 1,
        thread_num: int = 1,
        use_var: Sequence[Any] = (),
        pipe_command: str = "cat",
        input_type: int = 0,
        download_cmd: str = "cat",
    ) -> None:
        """Set everything but the files."""
        if (input_type, download_cmd) != (0, "cat"):
            raise NotImplementedError("init: only input_type 0 and local files are offered.")
        self.update_settings(
            batch_size=batch_size, thread_num=thread_num, use_var=use_var, pipe_command=pipe_command
        )

    def update_settings(self, **settings: Any) -> None:
        """Change some of the settings that `init` takes."""
        for name, value in settings.items():
            if name not in ("batch_size", "thread_num", "use_var", "pipe_command"):
                raise NotImplementedError(f"update_settings: the setting {name} is not offered.")
            getattr(self, f"set_{name.removesuffix('_num')}")(value)

    def set_batch_size(self, batch_size: int) -> None:
        """Set how many records a batch has."""
        self.batch_size = as_count("set_batch_size", "batch_size", batch_size)

    def set_thread(self, thread_num: int) -> None:
        """Set how many files are loaded into memory at once."""
        self.thread_num = as_count("set_thread", "thread_num", thread_num)

    def set_filelist(self, filelist: Iterable[str | os.PathLike[str]]) -> None:
        """Set the files. One that ends in ``.gz`` is decompressed."""
        if isinstance(filelist, str):
            raise TypeError(f"set_filelist: expected a list of paths, not the string {filelist!r}.")
        self.filelist = [os.fspath(path) for path in filelist]

    def set_pipe_command(self, pipe_command: str) -> None:
        """Set a shell command that reads each file's contents and prints slot text."""
        self._command = pipe_command

    def set_use_var(self, var_list: Sequence[Any]) -> None:
        """Set the variables that the slots feed, in their order on a line."""
        for each in var_list:
            if each.dtype.label not in ("float32", "int64", "int32"):
                raise ValueError(
                    f"set_use_var: {each.name} is {each.dtype.label}, but a slot is float32, "
                    "int64 or int32."
                )
        self._slots = [
            Slot(
                x.name,
                x.dtype.numpy,
                list(x.shape[1:]),
                0 if x.lod_level else max(math.prod(x.shape[1:]), 0),
            )
            for x in var_list
        ]

    def _read(self, path: str) -> Iterator[Records]:
        if not self._slots:
            raise ValueError("The dataset has no slots. Give it use_var first.")
        return read_slots(path, self._slots, self._command)

    def _feed(self, records: Records) -> Feed:
        feed = {}
        for slot, (values, offsets) in zip(self._slots, records.columns, strict=True):
            narrow = values.astype(slot.dtype)
            if slot.dtype.kind == "i" and (narrow != values).any():
                raise ValueError(f"The slot {slot.name} has an id that {slot.dtype} cannot hold.")
            dense = feed[slot.name] = DenseTensor()
            with using_mode(None):
                dense.set(narrow.reshape(-1, *slot.shape) if slot.width else narrow[:, None])
            dense.set_lod([] if slot.width else [offsets.tolist()])
        return feed

    def _parts(self) -> Iterator[Records]:
        return (part for path in self.filelist for part in self._read(path))

    def __iter__(self) -> Iterator[Feed]:
        left, size = list[Records](), self.batch_size
        for part in self._parts():
            records = Records.joined([*left, part]) if left else part
            whole = records.size - records.size % size
            for start in range(0, whole, size):
                yield self._feed(records.take(np.arange(start, start + size)))
            left = [records.take(np.arange(whole, records.size))] if whole < records.size else []
        yield from map(self._feed, left)


class InMemoryDataset(QueueDataset):
    """Holds all its records, so that they can be shuffled."""

    def __init__(self) -> None:
        super().__init__()
        self._records: list[Records] | None = None
        self._loading: Future[None] | None = None

    def load_into_memory(self, is_shuffle: bool = False) -> None:
        """Read all the files."""
        parts: list[Records] = []
        with (
            progress("Loading slot files", len(self.filelist), "file") as advance,
            ThreadPoolExecutor(self.thread_num) as pool,
        ):
            for file in pool.map(lambda path: list(self._read(path)), self.filelist):
                parts += file
                advance(1)
        self._records = [Records.joined(parts)] if parts else []
        if is_shuffle:
            self.local_shuffle()

    def preload_into_memory(self, thread_num: int | None = None) -> None:
        """Start `load_into_memory` in the background."""
        self.set_thread(thread_num or self.thread_num)
        pool = ThreadPoolExecutor(1)
        self._loading = pool.submit(self.load_into_memory)
        pool.shutdown(wait=False)

    def wait_preload_done(self) -> None:
        """Wait for `preload_into_memory`, and raise any error that it met."""
        loading, self._loading = self._loading, None
        if loading is not None:
            loading.result()

    def _parts(self) -> Iterator[Records]:
        if self._records is None:
            raise RuntimeError("The dataset is not loaded. Call load_into_memory first.")
        return iter(self._records)

    def local_shuffle(self) -> None:
        """Shuffle the records, with NumPy's global generator."""
        self._records = [part.take(np.random.permutation(part.size)) for part in self._parts()]

    def global_shuffle(self, fleet: Any = None, thread_num: int = 12) -> None:
        """Shuffle the records of a job of one process. ``thread_num`` is a hint."""
        _require_alone("global_shuffle", fleet)
        self.local_shuffle()

    def get_memory_data_size(self, fleet: Any = None) -> int:
        """Return the number of records in memory."""
        _require_alone("get_memory_data_size", fleet)
        return sum(part.size for part in self._records or ())

    get_shuffle_data_size = get_memory_data_size

    def release_memory(self) -> None:
        """Forget the records."""
        self._records = None


def _require_alone(caller: str, fleet: Any) -> None:
    if fleet is not None and launched_rank()[1] > 1:
        raise NotImplementedError(f"{caller}: exchanging records among ranks is not offered.")
