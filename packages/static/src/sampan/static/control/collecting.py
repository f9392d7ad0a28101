"""The graph's form of `sampan.core.nests.collect_while`."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from sampan.core.nests import leaves_of, map_nests
from sampan.static.control.arrays import create_array, tensor_array_to_tensor
from sampan.static.control.loops import while_loop
from sampan.static.control.naming import SameNames


def collect_while(
    test: Callable[[Any], Any], step: Callable[[Any], tuple[Any, Any]], state: Any
) -> tuple[Any, Any]:
    """Record the first step, which shows what the outputs are, and a loop for the others."""
    names = SameNames()
    with names.again():
        first, state = step(state)
    arrays = map_nests(lambda x: create_array(x.dtype, [x]), first)

    def body(state: Any) -> list[Any]:
        with names.again():
            outputs, state = step(state)
        for array, output in zip(leaves_of(arrays), leaves_of(outputs), strict=True):
            array.append(output)
        return [state]

    (state,) = while_loop(test, body, [state])
    return map_nests(lambda array: tensor_array_to_tensor(array, 0, True)[0], arrays), state
