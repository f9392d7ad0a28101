"""Trains the demo's model within a budget of steps and time."""

from __future__ import annotations

import math
import time
from typing import NamedTuple

import numpy as np
from tqdm import tqdm

from sampan.cli._corpus import Corpus
from sampan.cli._model import LanguageModel
from sampan.optimizer import AdamW

_BATCH, _LENGTH = 24, 28
_LEARNING_RATE = 0.01
_MOST_STEPS_UNCHECKED = 100
# Training stops after this many checks in a row without a new best.
_PATIENCE = 10


class Outcome(NamedTuple):
    """How training went. ``reason`` says why it stopped early, if it did."""

    steps: int
    seconds: float
    reason: str | None


def train(
    model: LanguageModel, corpus: Corpus, rng: np.random.Generator, steps: int, seconds: float
) -> Outcome:
    """Train ``model``, and leave it with the weights that did best on the validation part."""
    optimizer = AdamW(_LEARNING_RATE, parameters=model.parameters(), weight_decay=0.1)
    # About once a pass over the text, since a short one is soon learned by heart.
    interval = min(math.ceil(len(corpus.training) / (_BATCH * _LENGTH)), _MOST_STEPS_UNCHECKED)
    best, best_step, weights = math.inf, 0, {}
    start, reason = time.monotonic(), None
    with tqdm(total=steps, desc="Training", unit="step", leave=False, mininterval=0.5) as bar:
        for step in range(1, steps + 1):
            # The rate falls to zero as the steps run out.
            optimizer.set_lr(_LEARNING_RATE * min(1, 2 * (steps + 1 - step) / steps))
            firsts = rng.integers(len(corpus.training) - _LENGTH, size=(_BATCH, 1))
            passages = corpus.training[firsts + np.arange(_LENGTH + 1)]
            model.train().loss(passages[:, :-1], passages[:, 1:]).backward()
            optimizer.step()
            optimizer.clear_grad()
            bar.update()

            if step < steps and time.monotonic() - start > seconds:
                reason = "the time was up"
            if step % interval == 0 or step == steps or reason:
                perplexity = model.perplexity(corpus.validation)
                bar.set_postfix_str(f"perplexity {perplexity:.1f}", refresh=False)
                if perplexity < best:
                    best, best_step = perplexity, step
                    weights = {key: value.numpy() for key, value in model.state_dict().items()}
                elif step < steps and step - best_step >= _PATIENCE * interval:
                    reason = "it had stopped improving"
            if reason:
                break
    model.set_state_dict(weights)
    return Outcome(step, time.monotonic() - start, reason)
