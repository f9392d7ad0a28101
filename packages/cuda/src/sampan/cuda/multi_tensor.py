"""Generates kernels that work on dozens of tensors in one launch, as optimizers need."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Mapping, Sequence

import numpy as np

from sampan.core.dtypes import DType, as_dtype
from sampan.cuda.launcher import MOST_PARAMETER_BYTES, Launcher, Scalar
from sampan.cuda.nvrtc import C_TYPES
from sampan.cuda.views import View

# As in multi_tensor.h.
_CHUNK = 4096
# Of a kernel's parameters, the rest is for the table.
_BYTES_BESIDE_TABLE = 256

_Typed = tuple[tuple[str, DType], ...]


def _capacity(lists: int) -> int:
    return (MOST_PARAMETER_BYTES - _BYTES_BESIDE_TABLE) // (8 * (lists + 2))


def block_count(tensors: Sequence[View]) -> int:
    """Return how many blocks `for_each` gives these tensors."""
    return sum(-(-x.size // _CHUNK) for x in tensors)


@functools.cache
def _source(name: str, lists: _Typed, scalars: _Typed, before: str, code: str, after: str) -> str:
    parameters = [f"Scalar<{C_TYPES[dtype]}> given_{label}" for label, dtype in scalars]
    lines = [
        f"struct Entry {{ {' '.join(f'{C_TYPES[dtype]}* {label};' for label, dtype in lists)} }};",
        f"constexpr int kEntries = {_capacity(len(lists))};",
        '#include "multi_tensor.h"',
        f"KERNEL {name}({', '.join(['Table table', 'double* sums', *parameters])}) {{",
        "const int entry = table.find();",
        *(f"auto* const {label} = table.entries[entry].{label};" for label, _ in lists),
        *(f"const auto {label} = given_{label}.get();" for label, _ in scalars),
        "const Index start = (blockIdx.x - table.first_blocks[entry]) * kChunk;",
        "const Index end = smaller(start + kChunk, table.counts[entry]);",
        before,
        '_Pragma("unroll 4") for (Index i = start + threadIdx.x; i < end; i += kThreads) {',
        code,
        "}",
        after,
        "}\n",
    ]
    return "\n".join(lines)


def for_each(
    go: Launcher,
    name: str,
    lists: Mapping[str, Sequence[View]],
    scalars: Mapping[str, View | np.generic],
    code: str,
    before: str = "",
    after: str = "",
    sums: View | None = None,
) -> None:
    """Run ``code`` for each position ``i`` in each tensor of the first list.

    The tensors are dense. The code sees a pointer to one of each list, and each scalar, by name.
    ``before`` and ``after`` run once in each thread. ``sums`` has a double for each block.
    """
    typed = tuple((label, as_dtype(each.dtype)) for label, each in scalars.items())
    by_dtypes: dict[tuple[DType, ...], list[tuple[View, ...]]] = {}
    for entry in zip(*lists.values(), strict=True):
        by_dtypes.setdefault(tuple(x.dtype for x in entry), []).append(entry)
    capacity, done = _capacity(len(lists)), 0
    for dtypes, alike in by_dtypes.items():
        source = _source(name, tuple(zip(lists, dtypes, strict=True)), typed, before, code, after)
        for start in range(0, len(alike), capacity):
            entries = alike[start : start + capacity]
            firsts = list(itertools.accumulate((block_count(e[:1]) for e in entries), initial=0))
            blocks, spare = firsts.pop(), capacity - len(entries)
            table = (
                [*entries, [0] * (spare * len(lists))],
                [entry[0].size for entry in entries] + [0] * spare,
                firsts + [blocks] * spare,
            )
            own = sums and sums.select(done)
            go.launch(source, name, blocks, table, own, *map(Scalar, scalars.values()))
            done += blocks
