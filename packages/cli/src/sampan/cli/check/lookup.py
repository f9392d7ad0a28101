"""Looks names up in Sampan's ``paddle`` package, and advises on those that it lacks."""

from __future__ import annotations

import difflib
import functools
import importlib
import inspect
import re
from typing import Any, NamedTuple

from sampan.core import Tensor
from sampan.inference.config import Config

_HOMES = ("", ".nn", ".nn.functional", ".linalg", ".vision.ops", ".io", ".static", ".fluid.layers")
_DATA_PARALLEL = "Train on one process, or with paddle.DataParallel."
# The first pattern that is found in a name gives its advice.
_ADVICE = {
    r"(?i)(xpu|npu|[._]ipu|mlu|rocm|custom_?(device|place))(?![a-z]{2}t)": "Use the CPU or CUDA.",
    r"(?i)tensorrt|[._]trt|onnxruntime": "Use paddle.inference on CUDA, or export to ONNX.",
    r"(?i)transpile|parameter_server|pslib|\.ps\b|\.rpc|heter|geo_?sgd": _DATA_PARALLEL,
    r"(?i)sharding|pipeline|auto_parallel|moe|\.fleet|\.distributed\.": _DATA_PARALLEL,
    r"\.(pir|cinn|decomposition|ir)\b": "Use paddle.static.Program, or paddle.jit.to_static.",
    r"\.(text|datasets?)\.": "Read the data with a paddle.io.Dataset of your own.",
    r"C_ops\.|\.core\.ops\.": "Use the public function, or write a custom op.",
}
OP_ADVICE = "Write it with other ops or as a custom op, and export the model again."


class Missing(NamedTuple):
    """A name that is not offered, and what to do about it."""

    name: str
    advice: str


class _Found(NamedTuple):
    path: str
    value: Any
    lacking: str | None = None


class _Instance(NamedTuple):
    """An object of a class. Its name is the class's, followed by "()"."""

    kind: type


def _member(owner: Any, name: str) -> Any:
    try:
        return getattr(owner, name)
    except AttributeError:
        if not inspect.ismodule(owner):
            raise
    try:
        return importlib.import_module(f"{owner.__name__}.{name}")
    except ImportError as error:
        raise AttributeError(name) from error


def _is_refusal(value: Any) -> bool:
    return str(value.__doc__).startswith("Not offered")


class Api:
    """The names that the installed ``paddle`` offers."""

    def __init__(self) -> None:
        try:
            self._root: Any = importlib.import_module("paddle")
        except ModuleNotFoundError:
            self._root = None
        if getattr(self._root, "Tensor", None) is not Tensor:
            raise ValueError("Checking source needs sampan-paddle, in place of any other Paddle.")
        self._find = functools.cache(self._walk)

    def _walk(self, name: str) -> _Found:
        """Follow a name through modules and classes, as far as it goes."""
        if name.endswith("()"):
            path, kind, _ = self._find(name.removesuffix("()"))
            return _Found(path, _Instance(kind))
        parent, _, last = name.rpartition(".")
        if not parent:
            return _Found(name, self._root)
        found = self._find(parent)
        if isinstance(found.value, _Instance) and not found.lacking:
            if hasattr(kind := found.value.kind, last):
                return _Found(f"{found.path}.{last}", getattr(kind, last))
            # Other objects may have been given attributes that their class does not show.
            is_closed = kind in (Tensor, Config)
            return _Found(found.path, kind, last) if is_closed else _Found(name, None)
        is_namespace = inspect.ismodule(found.value) or inspect.isclass(found.value)
        if found.lacking:
            return found
        # Importing a `__main__` would run it.
        if not is_namespace or last == "__main__":
            return _Found(name, None)
        try:
            return _Found(name, _member(found.value, last))
        except AttributeError:
            return found._replace(lacking=last)
        except ImportError:
            return _Found(name, None)  # It is offered, with an extra that is not installed.

    def exists(self, name: str) -> bool:
        """Return whether reading the name succeeds."""
        return self._find(name).lacking is None

    def result(self, name: str) -> tuple[str, ...]:
        """Return the name of what calling ``name`` makes, if its class is certain."""
        path, value, lacking = self._find(name)
        if lacking or not callable(value) or _is_refusal(value):
            return ()
        if inspect.isclass(value):
            return (f"{path}()",)
        # `fluid` and sparse tensors have attributes of their own.
        is_dense = not re.search(r"fluid|static|sparse|base", path)
        # An op is annotated in its body, in terms of arrays.
        function = getattr(inspect.unwrap(value), "body", value)
        returns = getattr(function, "__annotations__", {}).get("return")
        return ("paddle.Tensor()",) if is_dense and returns in ("Tensor", "Array", Tensor) else ()

    def missing_module(self, name: str) -> Missing | None:
        """Return the first part of a name that cannot be imported."""
        try:
            if "__main__" not in name:
                importlib.import_module(name)
        except ImportError as error:
            if error.name and name.startswith(error.name):
                as_module = Missing(f"The module {error.name}", "Import the name from its parent.")
                return as_module if self.exists(error.name) else self.missing(name, False)
        return None

    def missing(self, name: str, is_called: bool) -> Missing | None:
        """Return the first part of a name that is lacking, or the name if calling it is refused."""
        path, value, lacking = self._find(name)
        if lacking:
            return Missing(f"{path}.{lacking}", self._advice(name, value, path, lacking))
        if is_called and _is_refusal(value):
            return Missing(path, self._advice(name, None, *path.rsplit(".", 1)))
        return None

    def missing_op(self, name: str) -> Missing | None:
        """Return the op, if ``append_op`` does not know it."""
        known = self.exists(f"paddle._legacy_C_ops.{name}")
        return None if known else Missing(f"The op {name}", OP_ADVICE)

    def _advice(self, name: str, owner: Any, path: str, lacking: str) -> str:
        for pattern, advice in _ADVICE.items():
            if re.search(pattern, name):
                return advice
        last = name.rpartition(".")[2]
        for other in (f"paddle{home}.{last}" for home in _HOMES):
            if other != name and not self._find(other).lacking:
                return f"Use {other}, whose arguments may differ."
        for near in difflib.get_close_matches(lacking, set(dir(owner)) - {lacking}, 1, 0.8):
            return f"The nearest name is {path}.{near}."
        return "Nothing replaces it directly: see docs/compatibility.md."
