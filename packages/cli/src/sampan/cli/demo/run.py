"""``sampan demo``: trains a language model on a text, scores it, and lets it write."""

from __future__ import annotations

import itertools
import math
import textwrap
import unicodedata

import numpy as np

from sampan import core, kernels
from sampan.cli.demo.corpus import UNKNOWN_ID, Corpus
from sampan.cli.demo.model import LanguageModel
from sampan.cli.demo.reading import TextError, python_manual, read_text
from sampan.cli.demo.tokenizer import join_words, split_words
from sampan.cli.demo.training import train
from sampan.core import unique_name

# The default steps read about this many words.
_MAX_WORDS = 300_000
_MAX_CHARACTERS = 2_000_000
_MIN_WORDS = 200
_COLUMNS = 78


def _load(text_file: str | None, encoding: str | None) -> Corpus:
    if text_file is None:
        source, text = "Python's reference manual", python_manual()
    else:
        source, text = repr(text_file), read_text(text_file, _MAX_CHARACTERS + 1, encoding)
    words = split_words(text)
    is_cut = len(text) > _MAX_CHARACTERS or len(words) > _MAX_WORDS
    del words[_MAX_WORDS:]
    if len(words) < _MIN_WORDS:
        raise TextError(
            f"{source} is too short: the demo needs {_MIN_WORDS} words or more, and found "
            f"{len(words)}."
        )
    corpus = Corpus(words)
    if len(corpus.vocabulary) < 3:
        raise TextError(f"{source} has no pattern to learn: fewer than two words recur in it.")
    print(f"Text:   {source}, {'only the first ' * is_cut}{len(words):,} words")
    return corpus


def _sample(
    model: LanguageModel, corpus: Corpus, prompt: str, count: int, rng: np.random.Generator
) -> str:
    opening = split_words(prompt.strip())
    # Without a prompt, a full stop makes the sample start as a sentence does.
    stops = corpus.encode([". ", "\u3002", "\u3002 "])
    start = (
        corpus.encode(opening) if opening else np.append(stops[stops != UNKNOWN_ID], UNKNOWN_ID)[:1]
    )
    written = [corpus.vocabulary[i] for i in itertools.islice(model.generate(start, rng), count)]
    text = join_words(opening + written)
    # A Chinese character takes two columns.
    wide = sum(unicodedata.east_asian_width(character) in "WF" for character in text)
    width = _COLUMNS * len(text) // (len(text) + wide)
    return textwrap.fill(f"{text} ...", width, initial_indent="  ", subsequent_indent="  ")


def run_demo(
    text_file: str | None,
    encoding: str | None,
    prompt: str,
    words: int,
    steps: int,
    seconds: int,
    seed: int,
    save: str | None,
    resume: str | None,
) -> None:
    """Run the demo with the command line's options, and print what happens."""
    corpus = _load(text_file, encoding)
    core.seed(seed)
    rng = np.random.default_rng(seed)
    with unique_name.guard():  # A checkpoint knows the parameters by name.
        model = LanguageModel(corpus)
    size = sum(parameter.size for parameter in model.parameters())
    threads = kernels.get_num_threads()
    print(f"Model:  an LSTM of {size:,} parameters that knows {len(corpus.vocabulary) - 1:,} words")
    print(f"Device: cpu, {kernels.instruction_set()}, {threads} thread{'s' * (threads > 1)}")

    outcome = train(model, corpus, rng, steps, seconds, save, resume)
    reason = f", until {outcome.reason}" if outcome.reason else ""
    print(f"Trained for {outcome.steps:,} steps in {outcome.seconds:.1f} s{reason}.")

    baseline = math.exp(-corpus.unigram()[corpus.held_out].mean())
    perplexity = model.perplexity(corpus.held_out)
    print(f"\nPerplexity on {len(corpus.held_out):,} held-out words (lower is better):")
    print(f"  unigram baseline {baseline:8.1f}")
    print(f"  LSTM             {perplexity:8.1f}")
    if perplexity >= baseline:
        print(
            "The LSTM did not beat the baseline. It needs more steps, or more text with a pattern."
        )
    print(f"\nSample:\n{_sample(model, corpus, prompt, words, rng)}")
