"""Finds out whether an object will load again, before anything is written.

The object is pickled without its arrays' elements and read back as `load` would by default.
"""

from __future__ import annotations

import collections
import io
import pickle
from typing import Any

import numpy as np

from sampan.core import DenseTensor, Tensor
from sampan.io.array_bytes import Array, Reader
from sampan.io.errors import CONSTRUCTOR_ERRORS, MAX_RANK, Malformed
from sampan.io.safe_pickle.constructors import portable_reduce
from sampan.io.safe_pickle.containers import SCALARS, map_leaves
from sampan.io.safe_pickle.unpickler import Unpickler

_NO_ELEMENTS = np.empty(0, "float32")
_NESTS = (dict, collections.OrderedDict, list, tuple)
_USUAL_DEPTH = 8


def _is_numeric(item: Any) -> bool:
    if type(item) is np.ndarray:
        return item.dtype.kind in "biufc" and item.ndim <= MAX_RANK
    return isinstance(item, (Tensor, DenseTensor))


def _is_random_state(array: Array) -> bool:
    """Return whether a generator may need these elements to be built."""
    return array.dtype.name in ("uint32", "uint64") and array.size <= 624


def _is_simple_nest(obj: Any) -> bool:
    """Return whether this is a shallow nest of tensors and scalars, which always loads."""
    level = [obj]
    for _ in range(_USUAL_DEPTH):
        nests = {id(x): x for x in level if type(x) not in SCALARS and not _is_numeric(x)}
        level = []
        for nest in nests.values():
            is_dict = isinstance(nest, dict)
            if type(nest) not in _NESTS or (is_dict and not {*map(type, nest)} <= SCALARS):
                return False
            level.extend(nest.values() if is_dict else nest)
    return not level


class _DryRunPickler(pickle.Pickler):
    def reducer_override(self, obj: Any) -> Any:
        if isinstance(obj, (Tensor, DenseTensor)):
            return tuple, (("", _NO_ELEMENTS),)
        # The class is asked, as a config's instance may claim every attribute.
        if any(hasattr(type(obj), name) for name in ("named_sublayers", "minimize")):
            raise ValueError(f"save: a {type(obj).__name__} cannot be saved. Save its state_dict.")
        if type(obj) is np.ndarray and not (obj.dtype.hasobject or _is_random_state(obj)):
            dtype = "uint16" if obj.dtype.name == "bfloat16" else obj.dtype
            return np.empty([0] * obj.ndim, dtype).__reduce__()
        return portable_reduce(obj)


def check_loadable(obj: Any, protocol: int) -> set[str]:
    """Raise if `load` could not read ``obj``. Return the names that it would give stand-ins for."""
    if _is_simple_nest(obj):
        return set()
    _DryRunPickler(skeleton := io.BytesIO(), protocol).dump(obj)
    skeleton.seek(0)
    unpickler = Unpickler(Reader(skeleton))
    unpickler.accepts_calls = True
    try:
        map_leaves(unpickler.run(), lambda leaf: leaf)
    except (Malformed, *CONSTRUCTOR_ERRORS) as error:
        raise ValueError(
            f"save: nothing was written, since this {type(obj).__name__} could not be loaded "
            f"again: {error}. Convert that part to tensors, plain arrays, lists or dicts."
        ) from None
    return set(unpickler.stand_ins)
