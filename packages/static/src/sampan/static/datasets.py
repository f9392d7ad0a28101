"""Runs a program on every batch of a dataset of slot files."""

from __future__ import annotations

import abc
import time
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from sampan.core import Scope
from sampan.static.operators import Phase
from sampan.static.program import default_main_program
from sampan.static.scope import global_scope


class FetchHandler:
    """Looks at variables of the scope, ``var_dict``'s values, every ``period_secs`` of a run."""

    def __init__(
        self, var_dict: Mapping[str, Any] | str | None = None, period_secs: float = 60
    ) -> None:
        self.var_dict = {var_dict: var_dict} if isinstance(var_dict, str) else dict(var_dict or {})
        self.period_secs = period_secs

    def handler(self, res_dict: dict[str, Any]) -> None:
        """Print the arrays, which are under ``var_dict``'s keys.

        One that no scope holds is None.
        """
        for key, array in res_dict.items():
            if array is not None:
                print(f"{key}[0]: {array.flat[0]}")

    @staticmethod
    def help() -> None:
        """Print how to use this class."""
        print(
            "Override FetchHandler.handler, and give train_from_dataset an instance as "
            "fetch_handler."
        )

    def _look(self, scope: Scope) -> None:
        slots = {key: scope.find_var(getattr(x, "name", x)) for key, x in self.var_dict.items()}
        self.handler({key: slot and np.array(slot.get_tensor()) for key, slot in slots.items()})


class DatasetRuns(abc.ABC):
    """The part of an Executor that takes datasets."""

    @abc.abstractmethod
    def run(self, program: Any, feed: Any, fetch_list: Any, *, scope: Scope) -> list[Any]:
        """Run a program once."""

    def train_from_dataset(
        self,
        program: Any = None,
        dataset: Iterable[Mapping[str, Any]] | None = None,
        scope: Scope | None = None,
        thread: int = 0,
        debug: bool = False,
        fetch_list: Sequence[Any] | None = None,
        fetch_info: Sequence[str] | None = None,
        print_period: int = 100,
        fetch_handler: FetchHandler | None = None,
    ) -> None:
        """Run on each batch in turn, and print ``fetch_list`` every ``print_period`` batches.

        ``thread`` is a hint, as each step uses all threads. ``debug`` prints the time per batch.
        """
        if dataset is None:
            raise RuntimeError("dataset is need and should be initialized")
        fetches, scope = list(fetch_list or ()), scope or global_scope()
        labels = fetch_info or [getattr(each, "name", each) for each in fetches]
        if len(labels) != len(fetches):
            raise ValueError(f"fetch_info has {len(labels)} labels for {len(fetches)} variables.")
        start = looked = time.monotonic()
        for count, feed in enumerate(dataset, 1):
            values = self.run(program, feed, fetches, scope=scope)
            if count % print_period == 0 and (fetches or debug):
                timing = [f"{(time.monotonic() - start) / count * 1e3:.3f} ms a batch"] * debug
                shown = (f"{label}: {value}" for label, value in zip(labels, values, strict=True))
                print(f"batch {count}", *shown, *timing, sep=", ")
            if fetch_handler and time.monotonic() - looked >= fetch_handler.period_secs:
                fetch_handler._look(scope)
                looked = time.monotonic()
        if fetch_handler:
            fetch_handler._look(scope)

    def infer_from_dataset(self, program: Any = None, *args: Any, **kwargs: Any) -> None:
        """Like `train_from_dataset`, without the backward pass and the optimizer."""
        whole = default_main_program() if program is None else getattr(program, "_program", program)
        forward = [op for op in whole.global_block().ops if op.phase is Phase.FORWARD]
        self.train_from_dataset(whole._with_operators(forward), *args, **kwargs)
