"""Trains the demo's model within a budget of steps and time."""

from __future__ import annotations

import dataclasses
import math
import time
import zlib
from typing import Any, NamedTuple

import numpy as np
from tqdm import tqdm

from sampan import core, io
from sampan.cli.demo.corpus import Corpus
from sampan.cli.demo.model import LanguageModel
from sampan.optimizer import AdamW

_BATCH, _LENGTH = 24, 28
_LEARNING_RATE = 0.01
_MAX_EVAL_INTERVAL = 100
# Training stops after this many checks in a row without a new best.
_PATIENCE = 10


class Outcome(NamedTuple):
    """How training went. ``reason`` says why it stopped early, if it did."""

    steps: int
    seconds: float
    reason: str | None


@dataclasses.dataclass
class _Run:
    """All that decides how training goes on."""

    model: LanguageModel
    optimizer: AdamW
    rng: np.random.Generator
    text: int
    step: int = 0
    best: float = math.inf
    best_step: int = 0
    weights: dict[str, Any] = dataclasses.field(default_factory=dict)

    def save(self, path: str) -> None:
        parts = {"model": self.model.state_dict(), "optimizer": self.optimizer.state_dict()}
        randomness = {"rng": self.rng.bit_generator.state, "keys": core.get_rng_state()}
        io.save(vars(self) | parts | randomness, path)

    def resume(self, path: str) -> None:
        saved = io.load(path)
        if not isinstance(saved, dict) or saved.get("text") != self.text:
            raise ValueError(f"{path} is not a checkpoint of the demo on this text.")
        self.model.set_state_dict(saved.pop("model"))
        self.optimizer.set_state_dict(saved.pop("optimizer"))
        self.rng.bit_generator.state = saved.pop("rng")
        core.set_rng_state(saved.pop("keys"))
        vars(self).update(saved)


def train(
    model: LanguageModel,
    corpus: Corpus,
    rng: np.random.Generator,
    steps: int,
    seconds: float,
    save: str | None,
    resume: str | None,
) -> Outcome:
    """Train ``model``, and leave it with the weights that did best on the validation part."""
    optimizer = AdamW(_LEARNING_RATE, parameters=model.parameters(), weight_decay=0.1)
    # About once a pass over the text, since a short one is soon learned by heart.
    interval = min(math.ceil(len(corpus.training) / (_BATCH * _LENGTH)), _MAX_EVAL_INTERVAL)
    run = _Run(model, optimizer, rng, zlib.crc32(corpus.training.tobytes()))
    if resume is not None:
        run.resume(resume)
    start, reason = time.monotonic(), None
    # `disable=None` draws the bar only on a terminal.
    settings: dict[str, Any] = {"unit": "step", "leave": False, "mininterval": 0.5, "disable": None}
    with tqdm(desc="Training", total=steps, initial=run.step, **settings) as bar:
        for step in range(run.step + 1, steps + 1):
            # The rate falls to zero as the steps run out.
            optimizer.set_lr(_LEARNING_RATE * min(1, 2 * (steps + 1 - step) / steps))
            firsts = rng.integers(len(corpus.training) - _LENGTH, size=(_BATCH, 1))
            passages = corpus.training[firsts + np.arange(_LENGTH + 1)]
            model.train().loss(passages[:, :-1], passages[:, 1:]).backward()
            optimizer.step()
            optimizer.clear_grad()
            bar.update()

            run.step = step
            if step < steps and time.monotonic() - start > seconds:
                reason = "the time was up"
            if step % interval == 0 or step == steps or reason:
                perplexity = model.perplexity(corpus.validation)
                bar.set_postfix_str(f"perplexity {perplexity:.1f}", refresh=False)
                if perplexity < run.best:
                    run.best, run.best_step = perplexity, step
                    run.weights = {key: value.numpy() for key, value in model.state_dict().items()}
                elif step < steps and step - run.best_step >= _PATIENCE * interval:
                    reason = "it had stopped improving"
                if save is not None:
                    run.save(save)
            if reason:
                break
    model.set_state_dict(run.weights)
    return Outcome(run.step, time.monotonic() - start, reason)
