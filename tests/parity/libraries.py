"""Takes a training step with models of published libraries, under Sampan and real Paddle alike.

PADDLE_LIBRARIES names a folder that has them, without their dependencies, which are mocked.
"""

import importlib.abc
import importlib.machinery
import os
import sys
import zlib
from unittest import mock

import numpy as np

import paddle

UNRELATED = """PIL aistudio_sdk colorama colorlog cv2 datasets dill easydict faiss fastapi filelock
huggingface_hub jieba jinja2 matplotlib multiprocess pandas prettytable pydantic regex requests rich
safetensors scipy sentencepiece seqeval skimage sklearn tqdm typer ujson uvicorn visualdl yaml"""


class Mocks(importlib.abc.MetaPathFinder, importlib.abc.Loader):
    def find_spec(self, name, path, target=None):
        is_mocked = name.partition(".")[0] in UNRELATED.split()
        return importlib.machinery.ModuleSpec(name, self, is_package=True) if is_mocked else None

    def create_module(self, spec):
        return mock.MagicMock(__path__=[], __spec__=spec, __version__="1.0")

    def exec_module(self, module):
        pass


def build(name):
    """Return a small model, and its input."""
    rng = np.random.default_rng(0)
    library, kind = name.split(".")
    if library == "paddlenlp":
        from paddlenlp import transformers

        sizes = {"vocab_size": 50, "hidden_size": 32, "intermediate_size": 48}
        config = getattr(transformers, f"{kind}Config")(
            num_hidden_layers=2, num_attention_heads=4, **sizes
        )
        head = "ForCausalLM" if kind == "Llama" else "ForMaskedLM"
        return getattr(transformers, kind + head)(config), rng.integers(3, 50, (2, 9))
    if library == "paddleseg":
        from paddleseg import models

        return models.DeepLabV3P(3, models.backbones.ResNet18_vd(), [0, 3]), rng.random(
            (2, 3, 64, 64), "float32"
        )
    import paddleclas.ppcls.arch.backbone as backbones

    side = 224 if kind.startswith(("Swin", "DeiT")) else 64
    return getattr(backbones, kind)(class_num=7), rng.random((2, 3, side, side), "float32")


def cast(model, dtype):
    """Give the floats of `model` this type. Paddle's `to` alone casts tables of indices too."""
    tables = [
        (layer, key, buffer.clone())
        for layer in model.sublayers(include_self=True)
        for key, buffer in layer.named_buffers(include_sublayers=False)
        if buffer.is_integer()
    ]
    model.to(dtype=dtype)
    for table in tables:
        setattr(*table)


def step(name, dtype):
    """Return the output, every gradient, and the output after an update."""
    sys.path.append(os.environ["PADDLE_LIBRARIES"])
    sys.meta_path.append(Mocks())
    model, x = build(name)
    model.eval()
    for key, tensor in model.named_parameters():
        values = (
            np.random.default_rng(zlib.crc32(key.encode())).random(tensor.shape, "float32") - 0.5
        )
        fan_in = tensor.shape[0] if values.ndim == 2 else values.size / tensor.shape[0]
        is_scale = key.endswith(("weight", "_variance"))
        values = values * 3 / fan_in**0.5 if values.ndim > 1 else values / 5 + is_scale
        tensor.set_value(values.astype("float32"))
    cast(model, dtype)
    x = x.astype(dtype) if x.dtype.kind == "f" else x

    def output():
        y = model(paddle.to_tensor(x))
        return y[0] if isinstance(y, (list, tuple)) else y

    before = output()
    paddle.cos(before).mean().backward()
    found = {key: p.grad.numpy() for key, p in model.named_parameters() if p.grad is not None}
    paddle.optimizer.SGD(1e-3, model.parameters()).step()
    return {"before": before.numpy(), "after": output().numpy(), **found}
