"""Loads the models that a local folder's ``hubconf.py`` offers."""

from __future__ import annotations

import builtins
import importlib.util
import os
import sys
from collections.abc import Callable
from typing import Any

from paddle import _lazy
from paddle._refusals import refuse
from sampan.core.arguments import require_choice

__all__ = ["help", "list", "load"]


def _entry_points(name: str, folder: str, source: str) -> dict[str, Callable[..., Any]]:
    """Run the folder's ``hubconf.py``, and return what can be called in it."""
    require_choice(name, "source", source, ("github", "gitee", "local"))
    if source != "local":
        refuse(name, "fetching code. Clone the repository, and pass its folder with source='local'")
    folder = os.path.abspath(folder)
    spec = importlib.util.spec_from_file_location("hubconf", os.path.join(folder, "hubconf.py"))
    assert spec is not None and spec.loader is not None
    module = importlib.util.module_from_spec(spec)
    sys.modules["hubconf"] = module  # Dataclasses and pickles look a class's module up.
    sys.path.insert(0, folder)
    try:
        spec.loader.exec_module(module)
        needs = getattr(module, "dependencies", None) or ()
        if missing := [each for each in needs if importlib.util.find_spec(each) is None]:
            raise RuntimeError(f"{name}: {folder} needs {', '.join(missing)}. Install that first.")
    finally:
        sys.path.remove(folder)
    return {key: value for key, value in sorted(vars(module).items()) if callable(value)}


def _entry_point(name: str, folder: str, model: str, source: str) -> Callable[..., Any]:
    if model not in (found := _entry_points(name, folder, source)):
        raise RuntimeError(f"{name}: {folder} has no model {model!r}, only {[*found]}.")
    return found[model]


def list(repo_dir: str, source: str = "github", force_reload: bool = False) -> builtins.list[str]:
    """Return the names of the models. The folder is read anew whatever ``force_reload`` is."""
    return [name for name in _entry_points("hub.list", repo_dir, source) if name[0] != "_"]


def help(
    repo_dir: str, model: str, source: str = "github", force_reload: bool = False
) -> str | None:
    """Return a model's docstring."""
    return _entry_point("hub.help", repo_dir, model, source).__doc__


def load(
    repo_dir: str, model: str, source: str = "github", force_reload: bool = False, **kwargs: Any
) -> Any:
    """Return ``model(**kwargs)``."""
    return _entry_point("hub.load", repo_dir, model, source)(**kwargs)


__getattr__, __dir__ = _lazy.attach(__name__)
