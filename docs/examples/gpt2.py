"""Continues a text with GPT-2 (Radford et al., 2019), from the public weights.

Usage: gpt2.py [PROMPT]. It needs huggingface_hub and tokenizers<1, and downloads 550 MB.
"""

import sys

from huggingface_hub import hf_hub_download
from tokenizers import Tokenizer

import paddle
import paddle.nn.functional as F
from paddle import nn

REPOSITORY = "openai-community/gpt2"
WORDS, POSITIONS, WIDTH, HEADS, DEPTH = 50257, 1024, 768, 12, 12


def pair(inner, outer):
    """Return the two projections of a sublayer, under the names that the weights have."""
    return nn.LayerDict({inner[0]: nn.Linear(WIDTH, inner[1]), "c_proj": nn.Linear(outer, WIDTH)})


class Block(nn.Layer):
    """Attention, then a perceptron, each on a normalised copy of the stream."""

    def __init__(self):
        super().__init__()
        self.ln_1, self.attn = nn.LayerNorm(WIDTH), pair(("c_attn", 3 * WIDTH), WIDTH)
        self.ln_2, self.mlp = nn.LayerNorm(WIDTH), pair(("c_fc", 4 * WIDTH), 4 * WIDTH)

    def forward(self, x, past):
        """Return the new stream, and the keys and values so far. With a past, x is one word."""
        query, *own = self.attn["c_attn"](self.ln_1(x)).reshape([0, 0, 3, HEADS, -1]).unbind(2)
        seen = [paddle.concat(both, 1) for both in zip(past, own, strict=True)] if past else own
        mixed = F.scaled_dot_product_attention(query, *seen, is_causal=not past)
        x = x + self.attn["c_proj"](mixed.flatten(2))
        return x + self.mlp["c_proj"](F.gelu(self.mlp["c_fc"](self.ln_2(x)), True)), seen


class GPT2(nn.Layer):
    """The model of 124 million parameters."""

    def __init__(self):
        super().__init__()
        self.wte, self.wpe = nn.Embedding(WORDS, WIDTH), nn.Embedding(POSITIONS, WIDTH)
        self.h, self.ln_f = nn.LayerList([Block() for _ in range(DEPTH)]), nn.LayerNorm(WIDTH)
        self.head = lambda x: paddle.matmul(x, self.wte.weight, transpose_y=True)

    def forward(self, ids, pasts):
        """Return the logits of each next word. The list ``pasts`` keeps each block's memory."""
        start = pasts[0][0].shape[1] if pasts[0] else 0
        x = self.wte(ids) + self.wpe(paddle.arange(start, start + ids.shape[1]))
        for at, block in enumerate(self.h):
            x, pasts[at] = block(x, pasts[at])
        return self.head(self.ln_f(x))


def pretrained():
    """Return the model with its weights, and its tokenizer."""
    model = GPT2()
    model.set_state_dict(
        paddle.load(hf_hub_download(REPOSITORY, "model.safetensors"), safetensors=True)
    )
    return model, Tokenizer.from_file(hf_hub_download(REPOSITORY, "tokenizer.json"))


@paddle.no_grad()
def continued(model, ids, count):
    """Return ``ids`` with the likeliest next word added ``count`` times."""
    pasts, new = [None] * DEPTH, ids
    for _ in range(count):
        new = [int(model(paddle.to_tensor([new]), pasts)[0, -1].argmax())]
        ids = ids + new
    return ids


if __name__ == "__main__":
    model, tokenizer = pretrained()
    prompt = sys.argv[1] if sys.argv[1:] else "A sampan is a small boat that"
    print(tokenizer.decode(continued(model, tokenizer.encode(prompt).ids, 30)))
