"""Lets a spelling use loops."""

from __future__ import annotations

import functools
from collections.abc import Callable

from sampan.core import Tensor
from sampan.core.dispatch.op import using_mode
from sampan.inference.convert.exporter import exporter
from sampan.static.ir.builder import FreezingBuilder
from sampan.static.ir.graph import Value


def with_control_flow(spelling: Callable[..., Tensor]) -> Callable[..., Value]:
    """Record ``spelling`` before it is spelled, since the exporter cannot set a body aside."""

    @functools.wraps(spelling)
    def spell(*arguments: object) -> Value:
        recorder = FreezingBuilder()
        with using_mode(recorder):
            result = recorder.value_of(spelling(*arguments))
        return exporter().run(recorder.instructions, [result])[0]

    return spell
