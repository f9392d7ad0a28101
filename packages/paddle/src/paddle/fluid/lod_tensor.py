"""Makes tensors whose rows are divided into sequences."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from sampan.core import DenseTensor
from sampan.core.dispatch.modes import using_mode
from sampan.core.places import PlaceLike

__all__ = ["create_lod_tensor", "create_random_int_lodtensor"]


def create_lod_tensor(
    data: Any, recursive_seq_lens: Sequence[Sequence[int]], place: PlaceLike
) -> DenseTensor:
    """Divide the rows of an array, or join a list of sequences, by the lengths at each level."""
    if isinstance(data, list):
        for lengths in recursive_seq_lens:
            if (found := list(map(len, data))) != list(lengths):
                raise ValueError(
                    f"create_lod_tensor: the sequences have the lengths {found}, but "
                    f"recursive_seq_lens has {list(lengths)}."
                )
            data = [item for sequence in data for item in sequence]
        data = np.asarray(data)[..., None]
    tensor = DenseTensor(recursive_seq_lens)
    with using_mode(None):
        tensor.set(data, place)
    if not tensor.has_valid_recursive_sequence_lengths():
        raise ValueError(
            f"create_lod_tensor: data has shape {tensor.shape()}, but the lengths add up to "
            f"{sum(recursive_seq_lens[-1])} rows."
        )
    return tensor


def create_random_int_lodtensor(
    recursive_seq_lens: Sequence[Sequence[int]],
    base_shape: Sequence[int],
    place: PlaceLike,
    low: int,
    high: int,
) -> DenseTensor:
    """Return sequences of NumPy's random integers from ``low`` to ``high``, both included."""
    shape = [sum(recursive_seq_lens[-1]), *base_shape]
    return create_lod_tensor(
        np.random.randint(low, high + 1, shape, "int64"), recursive_seq_lens, place
    )
