"""The collectives with the hint ``use_calc_stream``, which chooses among a GPU's streams."""

import functools
from collections.abc import Callable
from typing import Any

from paddle import _lazy
from sampan import distributed


def _with_hint(function: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(function)
    def call(*args: Any, use_calc_stream: bool = False, **kwargs: Any) -> Any:
        return function(*args, **kwargs)

    return call


all_gather = _with_hint(distributed.all_gather)
all_reduce = _with_hint(distributed.all_reduce)
alltoall = _with_hint(distributed.alltoall)
alltoall_single = _with_hint(distributed.alltoall_single)
broadcast = _with_hint(distributed.broadcast)
gather = _with_hint(distributed.gather)
recv = _with_hint(distributed.recv)
reduce = _with_hint(distributed.reduce)
reduce_scatter = _with_hint(distributed.reduce_scatter)
scatter = _with_hint(distributed.scatter)
send = _with_hint(distributed.send)

__getattr__, __dir__ = _lazy.attach(__name__)
