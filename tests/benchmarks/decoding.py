"""Times GPT-2's decoding, token by token, with its weights in float32, int8 and int4.

It needs huggingface_hub and tokenizers<1, and downloads 550 MB. Perplexity is on Python's manual.
"""

import argparse
import copy
import math
import os
import runpy
import time
from pathlib import Path
from pydoc_data.topics import topics

import paddle
import paddle.nn.functional as F
from sampan.nn.weight_only import WeightOnlyLinear, quantize_weights

EXAMPLE = runpy.run_path(str(Path(__file__).parents[2] / "docs/examples/gpt2.py"))


def quantized(model, bits):
    model = copy.deepcopy(model)
    quantize_weights(model, bits)
    model.head = WeightOnlyLinear(model.wte.weight.T)
    return model


@paddle.no_grad()
def perplexity(model, ids):
    x = paddle.to_tensor([ids])
    return math.exp(F.cross_entropy(model(x, [None] * EXAMPLE["DEPTH"])[0, :-1], x[0, 1:]).item())


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--bits", type=int, nargs="+", default=[8, 4])
    parser.add_argument("--tokens", type=int, default=64, help="how many a round decodes")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--text", type=int, default=1024, help="the tokens of the perplexity")
    args = parser.parse_args()
    model, tokenizer = EXAMPLE["pretrained"]()
    text = " ".join(topics[name] for name in ("execmodel", "objects", "naming"))
    ids = tokenizer.encode(" ".join(text.split())).ids[: args.text]
    models = {"float32": model} | {f"int{bits}": quantized(model, bits) for bits in args.bits}

    clock = time.process_time if os.environ.get("OMP_NUM_THREADS") == "1" else time.perf_counter
    rates = dict.fromkeys(models, 0.0)
    for _ in range(args.rounds):
        for name, each in models.items():
            start = clock()
            EXAMPLE["continued"](each, ids[:1], args.tokens)
            rates[name] = max(rates[name], args.tokens / (clock() - start))
    scores = {name: perplexity(each, ids) for name, each in models.items()}
    print("weights  tokens/s  speed-up  perplexity  change")
    for name, rate in rates.items():
        speedup, change = rate / rates["float32"], scores[name] / scores["float32"] - 1
        print(f"{name:8} {rate:8.1f} {speedup:9.2f} {scores[name]:11.2f} {change:+7.1%}")


if __name__ == "__main__":
    main()
