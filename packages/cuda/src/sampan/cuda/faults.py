"""Bad data that kernels have met, which is raised when the host next waits for the device."""

from __future__ import annotations

from typing import Any

from sampan.cuda.library import library

_records: dict[int, Any] = {}


class IndexRangeError(IndexError, ValueError):
    """On the CPU some ops raise the one for such an index, and some the other."""


def fault_record(device: int) -> int:
    """Return the address of what `Faults` in common.h writes to."""
    if device not in _records:
        xp = library(device)
        record = xp.zeros(4, "int64")
        xp.cuda.get_current_stream().synchronize()  # Other streams will use it too.
        _records.setdefault(device, record)
    return int(_records[device].data.ptr)


def raise_faults(device: int) -> None:
    """Wait for the current stream, and raise what any kernel has recorded."""
    if (record := _records.get(device)) is None:
        return
    library(device)
    kind, index, low, end = record.tolist()
    if not kind:
        return
    record.fill(0)
    earlier = f"An earlier op on gpu:{device}"
    raise [
        IndexRangeError(
            f"{earlier}, such as embedding, gather or cross_entropy, met the index {index}, which "
            f"is out of range: it must be in [{low}, {end})."
        ),
        ZeroDivisionError(f"{earlier} divided an integer by zero, which has no result."),
        ValueError(f"{earlier}, clip, had a min over its max, but max must be at least min."),
    ][kind - 1]
