"""Gathers the site's pages in the folder that the argument names. `nox -s docs` runs this.

The manual keeps its paths, so that the links that work in the repository work on the site. The
reference is read from the running facade, where ops and lazy names look as users see them.
"""

from __future__ import annotations

import functools
import inspect
import re
import shutil
import sys
import textwrap
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from sphinx.ext.napoleon import Config, GoogleDocstring

import paddle
from sampan.core import DType

ROOT = Path(__file__).parents[2]
# A class with several names is described under the first.
_PAGES = """nn nn.functional nn.initializer nn.utils optimizer optimizer.lr regularizer io autograd
amp jit static static.nn inference onnx quantization linalg fft signal sparse geometric distribution
metric callbacks vision.models vision.transforms vision.datasets vision.ops audio.features
audio.functional text hub device distributed distributed.fleet distributed.fleet.utils
distributed.fleet.meta_parallel profiler utils utils.download utils.cpp_extension dataset.common
fluid fluid.layers fluid.dygraph fluid.optimizer fluid.io"""
PAGES = ["paddle", "paddle.Tensor", *(f"paddle.{name}" for name in _PAGES.split())]
INTRODUCTION = """# API reference

Each page lists one of Paddle's modules. `help()` shows the same text, and the examples need only
`import paddle`. The most used names list their arguments. An argument `name` that is not described
is a label, and changes no value. [Compatibility](../docs/compatibility.md) lists what is left out.
"""


def resolve(path: str) -> Any:
    """Return what a dotted name stands for."""
    return functools.reduce(getattr, path.split(".")[1:], paddle)


def is_ours(value: Any) -> bool:
    """Return whether Sampan defines a class or a function."""
    return str(getattr(value, "__module__", "")).startswith(("paddle", "sampan"))


def exports(path: str) -> dict[str, Any]:
    """Return the classes, functions and dtypes that a page lists."""
    module = resolve(path)
    if inspect.isclass(module):
        return {}
    names = getattr(module, "__all__", None) or dir(module)
    values = {name: getattr(module, name) for name in names if name[0] != "_"}
    return {
        name: value
        for name, value in sorted(values.items(), key=lambda item: item[0].lower())
        if (callable(value) or isinstance(value, DType))
        and (is_ours(value) or inspect.ismodule(value))
        and not str(value.__doc__).startswith("Not offered")
        and f"{path}.{name}" not in PAGES
    }


def signature(value: Any, is_method: bool = False) -> str:
    """Return the parameters without their annotations, which are in Sampan's own terms."""
    try:
        parameters = list(inspect.signature(value).parameters.values())
    except (TypeError, ValueError):
        return ""
    if is_method and parameters and parameters[0].kind is not inspect.Parameter.VAR_POSITIONAL:
        del parameters[0]
    text = str(inspect.Signature([each.replace(annotation=each.empty) for each in parameters]))
    return re.sub(r"=<[^>]*>+", "=...", text)


class Reference:
    """Writes reStructuredText for the facade's names."""

    def __init__(self) -> None:
        self.exports = {path: exports(path) for path in PAGES}
        self.homes: dict[int, str] = {id(paddle.Tensor): "paddle.Tensor"}
        for path, values in self.exports.items():
            # A thing's own name comes before its aliases.
            for name in sorted(values, key=lambda n: getattr(values[n], "__name__", n) != n):
                self.homes.setdefault(id(inspect.unwrap(values[name])), f"{path}.{name}")

    def members(self, cls: type) -> Iterator[tuple[str, Any]]:
        """Yield a class's public members, but for those of a base that has an entry itself."""
        found: dict[str, Any] = {}
        for base in cls.__mro__:
            if base is not cls and id(base) in self.homes:
                break
            if is_ours(base):
                found = {**vars(base), **found}
        for name, value in sorted(found.items()):
            is_described = inspect.isroutine(value) or inspect.isdatadescriptor(value)
            if name[0] != "_" and is_described and value.__doc__:
                yield name, value

    def entry(self, owner: str, name: str, value: Any, is_member: bool = False) -> str:
        """Return the directive for one name."""
        path, original = f"{owner}.{name}", inspect.unwrap(value)
        home, text = self.homes.get(id(original), path), inspect.getdoc(value) or ""
        if inspect.isclass(value):
            kind = "class"
        elif not is_member:
            kind = "function" if callable(value) else "data"
        else:
            is_property = inspect.isdatadescriptor(value) or not callable(original)
            kind = "attribute" if is_property else "method"
        parameters = signature(original, is_member and not isinstance(value, staticmethod))
        if home != path and kind in ("class", "method"):
            body = f"{text.splitlines()[0] if text else ''} See `{home}`."
        else:
            body = str(GoogleDocstring(text, Config(napoleon_use_param=False)))
            if kind == "class":
                bases = [
                    self.homes[id(each)] for each in value.__mro__[1:] if id(each) in self.homes
                ]
                body += f"\n\nA subclass of `{bases[0]}`." if bases else ""
                body += "\n\n" + "".join(self.entry(path, *m, True) for m in self.members(value))
        return f".. py:{kind}:: {name}{parameters}\n\n{textwrap.indent(body.strip(), '   ')}\n\n"

    def page(self, path: str) -> str:
        """Return a module's page, or Tensor's."""
        title, value = f"{path}\n{'=' * len(path)}\n\n", resolve(path)
        if inspect.isclass(value):
            return f"{title}.. py:currentmodule:: paddle\n\n{self.entry('paddle', 'Tensor', value)}"
        entries = "".join(self.entry(path, *item) for item in self.exports[path].items())
        return f"{title}.. py:module:: {path}\n\n{inspect.getdoc(value) or ''}\n\n{entries}"


def toctree(names: list[str], *options: str) -> str:
    """Return a table of contents, in Markdown."""
    return "\n".join(["", "```{toctree}", *options, "", *names, "```", ""])


def main(folder: Path) -> None:
    """Write every page."""
    shutil.copytree(ROOT / "docs", folder / "docs", ignore=shutil.ignore_patterns("site"))
    shutil.copy(ROOT / "CHANGELOG.md", folder)
    # The README's table of pages gives their order, and Sphinx reports any that it lacks.
    readme = (ROOT / "README.md").read_text("utf-8")
    manual = re.findall(
        r"(?m)^\| \[[^]]+\]\((docs/[\w-]+)\.md\) \|", readme.partition("## Manual")[2]
    )
    contents = toctree([*manual, "reference/index", "CHANGELOG"], ":hidden:")
    (folder / "index.md").write_text(readme + contents, "utf-8")

    (folder / "reference").mkdir()
    (folder / "reference/index.md").write_text(
        INTRODUCTION + toctree(PAGES, ":titlesonly:"), "utf-8"
    )
    reference = Reference()
    for path in PAGES:
        (folder / f"reference/{path}.rst").write_text(reference.page(path), "utf-8")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
