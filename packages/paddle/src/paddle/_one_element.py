"""Makes NumPy treat arrays and tensors of one element as Paddle's programs expect.

Old losses have shape [1], and scripts give their arrays to ``float``, ``int`` and ``%f``. NumPy
refuses that from 2.4 on. A subclass would not survive ``float(np.array(loss))``, so importing this
restores the conversion for every array of one element.

``array[t]`` and ``names[t]`` both call ``t.__index__``. For a tensor of shape [1], Paddle 3 keeps
the array's axis, which needs that call to fail, and Paddle 1 and 2 take an item of the list, which
needs it to succeed. So it succeeds, and an array converts the tensors in a subscript beforehand.
"""

from __future__ import annotations

import threading
from typing import Any

from sampan.core import Tensor
from sampan.kernels import _native


class _Era(threading.local):
    # Whether a 1.8 script is running, which has no other shape than [1] for a single index.
    has_no_scalars = False


era = _Era()


def _plain_index(index: Any) -> Any:
    if not isinstance(index, Tensor):
        return index
    is_scalar = era.has_no_scalars and index.size == 1 and index.dtype.label != "bool"
    return index if is_scalar or not index.ndim else index.numpy()


def _plain_subscript(key: Any) -> Any:
    return tuple(map(_plain_index, key)) if isinstance(key, tuple) else _plain_index(key)


_native.convert_one_element_arrays()
_native.convert_array_subscripts(_plain_subscript)
