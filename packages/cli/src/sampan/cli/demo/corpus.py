"""Numbers a text's words, and sets passages aside to judge a model on."""

from __future__ import annotations

import collections
from collections.abc import Sequence
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

Ids: TypeAlias = NDArray[np.int64]

UNKNOWN_ID = 0
"""The id of every word outside the vocabulary."""

_MAX_VOCABULARY = 4000
_ENOUGH_TO_SCORE = 8000
_SHORTEST_PASSAGE, _LONGEST_PASSAGE = 10, 100


class Corpus:
    """A text's passages in three parts, as word ids.

    Of every ten passages, eight are for ``training``, one is for the ``validation`` that says when
    to stop, and one is ``held_out`` for the final score. A long text sets fewer aside.
    """

    def __init__(self, words: Sequence[str]) -> None:
        # With many passages, each part samples the whole text.
        size = min(max(len(words) // 100, _SHORTEST_PASSAGE), _LONGEST_PASSAGE)
        period = max(10, len(words) // _ENOUGH_TO_SCORE)
        parts: dict[int, list[str]] = {0: [], 4: [], 9: []}
        for number, start in enumerate(range(0, len(words), size)):
            parts.get(number % period, parts[0]).extend(words[start : start + size])
        common = collections.Counter(parts[0]).most_common(_MAX_VOCABULARY - 1)
        # Words seen once count as rare, which teaches the model how often to expect a new one.
        self.vocabulary = ["", *(word for word, count in common if count > 1)]
        self._ids = {word: index for index, word in enumerate(self.vocabulary)}
        self.training, self.validation, self.held_out = map(self.encode, parts.values())

    def encode(self, words: Sequence[str]) -> Ids:
        """Return the ids of ``words``."""
        return np.array([self._ids.get(word, UNKNOWN_ID) for word in words], np.int64)

    def unigram(self) -> NDArray[np.float64]:
        """Return the log of each id's frequency in the training part, with add-one smoothing."""
        counts = np.bincount(self.training, minlength=len(self.vocabulary)) + 1
        return np.asarray(np.log(counts / counts.sum()))
