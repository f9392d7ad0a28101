"""The GPT-2 example gives what another implementation does."""

import runpy
from pathlib import Path

import numpy as np

import paddle

# From Hugging Face's transformers on PyTorch: the last position's logits of every 10,000th word,
# and a greedy continuation.
LOGITS = [-112.4267, -113.364, -114.7001, -117.724, -118.8478, -116.3782]
CONTINUATION = [318, 973, 284, 4839, 661, 422, 262, 7051]


def test_logits_and_generation():
    example = runpy.run_path(str(Path(__file__).parents[2] / "docs/examples/gpt2.py"))
    model, tokenizer = example["pretrained"]()
    ids = tokenizer.encode("A sampan is a small boat that").ids
    logits = model(paddle.to_tensor([ids]), [None] * 12)[0, -1].numpy()
    np.testing.assert_allclose(logits[::10_000], LOGITS, 0, 1e-3)
    assert example["continued"](model, ids, 8) == ids + CONTINUATION
