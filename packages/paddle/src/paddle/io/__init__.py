"""Datasets, samplers and the DataLoader."""

import importlib
from typing import Any

from paddle import _lazy
from paddle.io import dataloader
from sampan.dataloader import *
from sampan.dataloader import __all__ as __all__


def _from_fluid(name: str) -> Any:
    def make(*args: Any, **kwargs: Any) -> Any:
        loader = importlib.import_module("paddle.fluid.reader").DataLoader
        return getattr(loader, name)(*args, **kwargs)

    make.__doc__ = f"Do `paddle.fluid.io.DataLoader.{name}`, which early Paddle 2 kept."
    return staticmethod(make)


for _name in ("from_dataset", "from_generator"):
    setattr(DataLoader, _name, _from_fluid(_name))

__getattr__, __dir__ = _lazy.attach(__name__)
