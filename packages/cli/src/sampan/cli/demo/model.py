"""The demo's language model."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from sampan import nn
from sampan.cli.demo.corpus import UNKNOWN_ID, Corpus, Ids
from sampan.core import Tensor, no_grad, to_tensor
from sampan.nn import functional as F
from sampan.nn import initializer

_WIDTH = 128
# With fewer words than this, it takes more dropout to keep the model from learning them by heart.
_SHORT_TEXT = 20_000
_PADDING = -100
# Scoring takes this many rows of this many words at once, which bounds its memory.
_ROWS, _COLUMNS = 16, 100
_TEMPERATURE = 0.8


class LanguageModel(nn.Layer):
    """An LSTM that gives each word of the vocabulary a score for coming next."""

    def __init__(self, corpus: Corpus) -> None:
        super().__init__()
        size = len(corpus.vocabulary)
        self.embedding = nn.Embedding(size, _WIDTH, weight_attr=initializer.Normal(0, 0.1))
        self.lstm = nn.LSTM(_WIDTH, _WIDTH)
        self.dropout = nn.Dropout(0.55 if len(corpus.training) < _SHORT_TEXT else 0.3)
        # Starting from the words' frequencies, the model has only their order left to learn.
        frequencies = initializer.Assign(corpus.unigram())
        self.bias = self.create_parameter([size], frequencies, is_bias=True)

    def forward(self, ids: Tensor, states: Any = None) -> tuple[Tensor, Any]:
        """Return the scores after each of ``ids``, ``[batch, length]``, and the LSTM's states."""
        hidden, states = self.lstm(self.dropout(self.embedding(ids)), states)
        # Sharing the embedding with the output (Press and Wolf, 2017) helps most on short texts.
        return F.linear(self.dropout(hidden), self.embedding.weight.t(), self.bias), states

    def loss(self, ids: Ids, following: Ids, reduction: str = "mean") -> Tensor:
        """Return the cross-entropy of the words ``following`` each of ``ids``."""
        logits, _ = self(to_tensor(ids))
        targets = to_tensor(following.ravel())
        return F.cross_entropy(logits.flatten(0, 1), targets, None, _PADDING, reduction)

    @no_grad()
    def perplexity(self, ids: Ids) -> float:
        """Return among how many equally likely words the model in effect picks each of ``ids``."""
        self.eval()
        padding = (0, -len(ids) % _COLUMNS)
        before = np.pad(np.append(UNKNOWN_ID, ids[:-1]), padding).reshape(-1, _COLUMNS)
        after = np.pad(ids, padding, constant_values=_PADDING).reshape(-1, _COLUMNS)
        total = sum(
            float(self.loss(before[row : row + _ROWS], after[row : row + _ROWS], "sum"))
            for row in range(0, len(before), _ROWS)
        )
        return math.exp(total / len(ids))

    @no_grad()
    def generate(self, start: Ids, rng: np.random.Generator) -> Iterator[int]:
        """Yield, without end, the ids of words that might follow ``start``."""
        self.eval()
        ids, states = start, None
        while True:
            logits, states = self(to_tensor(ids[None]), states)
            logits = logits[0, -1].numpy() / _TEMPERATURE
            logits[UNKNOWN_ID] = -np.inf
            # Adding Gumbel noise and taking the largest draws from the softmax.
            ids = np.argmax(logits + rng.gumbel(size=logits.shape), keepdims=True)
            yield int(ids[0])
