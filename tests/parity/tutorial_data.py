"""Reads made-up archives with the tutorials' readers, under Sampan and real Paddle alike."""

import importlib

import numpy as np

import paddle.dataset.common


def read(module, expression, path):
    paddle.dataset.common.download = lambda *_: path
    samples = eval(expression, vars(importlib.import_module(f"paddle.dataset.{module}")))()
    return [[np.asarray(field).tolist() for field in sample] for sample in samples]
