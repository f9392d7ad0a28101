"""Pooling, a window at a time."""

import itertools
import math

import numpy as np


def sliding(size, span, step, before, after, ceil_mode):
    """Return each window's range along an axis, cut off ``before`` places past its end."""
    steps = (size + before + after - span) / step
    count = (math.ceil(steps) if ceil_mode else math.trunc(steps)) + 1
    starts = [i * step - before for i in range(count)]
    return [range(start, min(start + span, size + before)) for start in starts]


def adaptive(size, count):
    return [
        range(math.floor(i * size / count), math.ceil((i + 1) * size / count)) for i in range(count)
    ]


def pooled(x, axes, exclusive=True, divisor=None):
    """Return the maxima, their positions and the averages over the windows of ``axes``."""
    shape = (*x.shape[:2], *map(len, axes))
    maxima, positions, averages = np.full(shape, -np.inf), np.full(shape, -1), np.zeros(shape)
    numbers = np.arange(math.prod(x.shape[2:])).reshape(x.shape[2:])
    for index, window in zip(np.ndindex(*shape[2:]), itertools.product(*axes), strict=True):
        inside = tuple(slice(max(each.start, 0), max(each.stop, 0)) for each in window)
        places, at = numbers[inside].ravel(), (..., *index)
        if places.size:
            values = x[(..., *inside)].reshape(*shape[:2], places.size)
            maxima[at], positions[at] = values.max(-1), places[values.argmax(-1)]
            count = places.size if exclusive else math.prod(map(len, window))
            averages[at] = values.sum(-1) / (divisor or count)
    return maxima, positions, averages
