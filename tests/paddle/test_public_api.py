"""Programs keep working: no name or parameter in ``public_api.txt`` goes away or moves.

It lists Paddle's API as the last release had it. Run this file to record a new release. The
``sampan`` names that the docs show are kept by running the docs' examples.
"""

import importlib
import inspect
import pkgutil
from pathlib import Path

import paddle
from sampan.core.dispatch.op import Op

RECORD = Path(__file__).with_name("public_api.txt")


def modules():
    yield paddle
    for found in pkgutil.walk_packages(paddle.__path__, "paddle."):
        if "._" not in found.name:
            yield importlib.import_module(found.name)


def is_ours(value):
    return str(getattr(value, "__module__", "")).startswith(("sampan", "paddle"))


def parameters(value):
    """Return the parameters as text, with the defaults that are literals."""
    function = value.__init__ if inspect.isclass(value) else value
    if not (is_ours(function) and (inspect.isfunction(function) or isinstance(function, Op))):
        return []
    signature = getattr(value, "_settings", None)
    texts = []
    for each in (
        signature if isinstance(signature, inspect.Signature) else inspect.signature(function)
    ).parameters.values():
        mark = {each.VAR_POSITIONAL: "*", each.VAR_KEYWORD: "**", each.KEYWORD_ONLY: "."}
        is_literal = type(each.default) in (type(None), bool, int, float, str)
        default = (
            "" if each.default is each.empty else f"={each.default!r}" if is_literal else "=..."
        )
        texts.append(mark.get(each.kind, "") + each.name + default.replace(" ", "_"))
    return [text for text in texts if text != "self"]


def public_api():
    """Return each public name, with parameters for the first name that each thing has."""
    found, first_names = {}, {}
    for module in modules():
        for name in getattr(module, "__all__", vars(module)):
            if name[0] == "_" or not (hasattr(module, "__all__") or module is paddle):
                continue
            value, path = getattr(module, name), f"{module.__name__}.{name}"
            if inspect.ismodule(value) or (module is paddle and not is_ours(value)):
                continue
            is_first = (
                first_names.setdefault(
                    id(inspect.unwrap(value) if callable(value) else value), path
                )
                == path
            )
            found[path] = parameters(value) if is_first else []
            for key, member in vars(value).items() if is_first and inspect.isclass(value) else ():
                if key[0] != "_" and (is_ours(member) or isinstance(member, property)):
                    found[f"{path}.{key}"] = parameters(member)
    return found


def test_nothing_has_gone_or_moved():
    broken = []
    for name, *old in map(str.split, RECORD.read_text(encoding="utf-8").splitlines()):
        new = parameters(member(name))
        positional = [text for text in old if text[0] not in ".*"]
        is_kept = new[: len(positional)] == positional and {*old} <= {*new}
        if old and not (is_kept and all("=" in text or text[0] == "*" for text in {*new} - {*old})):
            broken.append((name, old, new))
    assert broken == []


def member(name):
    parent, _, last = name.rpartition(".")
    try:
        return getattr(importlib.import_module(parent), last)
    except ImportError:
        return inspect.getattr_static(member(parent), last)


if __name__ == "__main__":
    for name in dir(paddle):
        hasattr(paddle, name)
    lines = (" ".join([name, *texts]) + "\n" for name, texts in sorted(public_api().items()))
    RECORD.write_text("".join(lines), encoding="utf-8")
