"""Lets a spelling use loops."""

from __future__ import annotations

import functools
from collections.abc import Callable

from sampan.core import Tensor
from sampan.core.dispatch import using_mode
from sampan.static.graph import Value
from sampan.static.recorder import FreezingRecorder
from sampan.static.translation.exporter import exporter


def with_control_flow(spelling: Callable[..., Tensor]) -> Callable[..., Value]:
    """Record ``spelling`` before it is spelled, since the exporter cannot set a body aside."""

    @functools.wraps(spelling)
    def spell(*arguments: object) -> Value:
        recorder = FreezingRecorder()
        with using_mode(recorder):
            result = recorder.value_of(spelling(*arguments))
        return exporter().run(recorder.instructions, [result])[0]

    return spell
