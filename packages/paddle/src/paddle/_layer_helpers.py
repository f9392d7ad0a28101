"""Gives every Layer the ``_helper`` that layers written for Paddle use."""

from __future__ import annotations

import importlib
from typing import Any

from sampan.nn import Layer


class HelperOfLayer:
    """Makes a LayerHelper when one is asked for, so that importing layers stays quick."""

    def __init__(self, module: str) -> None:
        self._module = module

    def __get__(self, layer: Layer | None, owner: type | None = None) -> Any:
        if layer is None:
            return self
        name = vars(layer).get("_full_name", "layer")
        return importlib.import_module(self._module).LayerHelper(name, name=name)


Layer._helper = HelperOfLayer("paddle.base.layer_helper")  # type: ignore[attr-defined]
