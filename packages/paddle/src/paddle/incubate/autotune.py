"""Hints to tune by timing. Sampan chooses kernels by sizes alone, so that results repeat."""

from __future__ import annotations

import json
import warnings
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from sampan.core.flags import set_flags

__all__ = ["set_config"]

_TYPES = {"enable": bool, "tuning_range": list, "tuning_steps": int}


def set_config(config: Mapping[str, Any] | str | None = None) -> None:
    """Take settings for "kernel", "layout" and "dataloader", or a JSON file of them, as hints."""
    if config is None:
        config = {"kernel": {"enable": True}}
    settings = json.loads(Path(config).read_bytes()) if isinstance(config, str) else config
    for section, options in settings.items():
        for name, value in options.items():
            if not isinstance(value, kind := _TYPES.get(name, object)):
                warnings.warn(
                    f"set_config: {section}.{name} is {value!r}, but must be a {kind.__name__}.",
                    stacklevel=2,
                )
    if isinstance(wanted := settings.get("kernel", {}).get("enable"), bool):
        set_flags({"FLAGS_use_autotune": wanted})
