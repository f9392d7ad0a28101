"""Checks calibration samples against a model's inputs, and cuts them into batches."""

from __future__ import annotations

import os
import zipfile
import zlib
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from sampan.core import Tensor, to_tensor
from sampan.core.dispatch.shape_inference import UNKNOWN, shapes_match
from sampan.inference.convert.nodes import VarInfo
from sampan.io.atomic.save import PathLike

# Small samples are run together, up to about this many elements.
_BATCH_ELEMENTS = 1 << 14


def _read(path: PathLike) -> dict[str, Any]:
    try:
        with open(path, "rb") as file, np.lib.npyio.NpzFile(file) as arrays:
            return dict(arrays)
    except (zipfile.BadZipFile, zlib.error, EOFError, ValueError) as error:
        raise ValueError(
            f"{os.fspath(path)} is not a .npz file of numbers, as numpy.savez writes: {error}"
        ) from None


def _checked(declared: VarInfo, given: Any) -> np.ndarray[Any, Any]:
    array, spec, name = np.asarray(given), declared.spec, declared.name
    if declared.lod_level:
        raise ValueError(f"The input {name} has a LoD, which samples cannot give.")
    if array.ndim and not array.size:
        raise ValueError(f"There are no samples: {name} has shape {list(array.shape)}.")
    if (
        not array.ndim
        or array.ndim != spec.ndim
        or not shapes_match(array.shape[1:], spec.shape[1:])
    ):
        raise ValueError(
            f"The samples of {name} have shape {list(array.shape)}, but the model takes "
            f"{spec.shape}, with the samples along the first axis."
        )
    if array.dtype.kind not in ("f" if spec.dtype.is_floating_point else "iub"):
        raise ValueError(
            f"The samples of {name} are {array.dtype}, but the model takes {spec.dtype.label}. "
            "Prepare them as you do its inputs."
        )
    with np.errstate(over="ignore"):
        converted = array.astype(spec.dtype.numpy, copy=False)
    is_good = np.isfinite(converted) if spec.dtype.is_floating_point else converted == array
    if not is_good.all():
        where = np.unravel_index(is_good.argmin(), array.shape)
        raise ValueError(
            f"Sample {where[0]} of {name} holds {str(array[where]).replace('nan', 'NaN')}, which "
            f"is not a finite {spec.dtype.label}."
        )
    return converted


def as_batches(
    samples: PathLike | Mapping[str, Any], inputs: Sequence[VarInfo]
) -> list[list[Tensor]]:
    """Return each batch's tensors, in the order of ``inputs``."""
    named = samples if isinstance(samples, Mapping) else _read(samples)
    names = [each.name for each in inputs]
    if not named or set(named) != set(names):
        found = f"The samples are named {list(named)}" if named else "There are no samples"
        raise ValueError(f"{found}, but the model needs an array for each of its inputs, {names}.")
    arrays = [_checked(each, named[each.name]) for each in inputs]
    counts = dict(zip(names, map(len, arrays), strict=True))
    if len(set(counts.values())) > 1:
        raise ValueError(f"The inputs have different numbers of samples: {counts}.")
    count, fixed = len(arrays[0]), {each.spec.shape[0] for each in inputs} - {UNKNOWN}
    if len(fixed) > 1 or count < max(fixed, default=0):
        raise ValueError(f"There are {count} samples, but the model takes batches of {fixed}.")
    size = max(fixed, default=max(_BATCH_ELEMENTS // sum(x[0].size for x in arrays), 1))
    # A fixed batch that would be short takes some samples again.
    starts = (min(at, count - size) if fixed else at for at in range(0, count, size))
    return [[to_tensor(x[at : at + size]) for x in arrays] for at in starts]
