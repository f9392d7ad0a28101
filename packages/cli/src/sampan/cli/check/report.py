"""Reads the files under a path, and prints what each uses that is not offered."""

from __future__ import annotations

import ast
import json
import os
import re
import warnings
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from tqdm import tqdm

from sampan import io
from sampan.cli.check.lookup import OP_ADVICE, Api, Missing
from sampan.cli.check.references import Reference, references
from sampan.inference import saved_model

_SOURCES = (".py", ".ipynb")
_UNREADABLE = (OSError, SyntaxError, ValueError, RecursionError, MemoryError)
# IPython's shell lines and magics.
_MAGIC = re.compile(r"^(\s*)(\w+\s*=\s*)?[!%][A-Za-z./].*")


def _is_model(path: Path) -> bool:
    if path.suffix == ".json":
        return not io.is_other_json(path)
    return path.suffix.lower() == ".pdmodel" or path.name == "__model__"


def _files_in(folder: Path) -> Iterator[Path]:
    def fail(error: OSError) -> None:
        raise error

    for parent, folders, names in os.walk(folder, onerror=fail):
        # Hidden folders and virtual environments hold other people's code.
        folders[:] = sorted(
            name
            for name in folders
            if name[0] != "." and not Path(parent, name, "pyvenv.cfg").exists()
        )
        for path in (Path(parent, name) for name in sorted(names)):
            if path.is_file() and (path.suffix.lower() in _SOURCES or _is_model(path)):
                yield path


def _files(given: str) -> list[Path]:
    path = Path(given)
    if not path.is_dir():
        return [path if path.is_file() or path.suffix in _SOURCES else saved_model.locate(given)[0]]
    if files := list(_files_in(path)):
        return files
    raise ValueError(f"{given} holds no Python source, notebook or saved model.")


def _notebook(data: bytes) -> tuple[str, Callable[[int], str]]:
    """Return the code of all cells, and a function that gives the place of one of its lines."""
    try:
        cells = [(c["cell_type"], "".join(c["source"])) for c in json.loads(data)["cells"]]
    except (KeyError, TypeError) as error:
        raise ValueError("it is not a Jupyter notebook of format 4") from error
    lines = {
        f"cell {index}:{number}": _MAGIC.sub(r"\1pass", line)
        for index, (kind, text) in enumerate(cells, 1)
        if kind == "code" and not re.match(r"\s*%%(?!time|capture)", text)
        for number, line in enumerate(re.sub(r"^\s*%%.*", "", text).splitlines(), 1)
    }
    places = list(lines)
    return "\n".join(lines.values()), lambda line: places[min(line, len(places)) - 1]


class _Check:
    def __init__(self) -> None:
        self.api: Api | None = None
        self.used: list[tuple[str, Reference]] = []
        self.missing: dict[tuple[str, Missing], bool] = {}
        self.unreadable: list[str] = []

    def read(self, path: Path) -> None:
        is_model = _is_model(path) or path.suffix.lower() in (".json", ".pdiparams", ".pdparams")
        self.api = self.api if is_model else self.api or Api()
        place: Callable[[int], str] = str
        try:
            if is_model or self.api is None:
                for op in saved_model.read_program(path).unknown_ops:
                    self.missing[str(path), Missing(f"The op {op}", OP_ADVICE)] = False
                return
            source: str | bytes = path.read_bytes()
            if path.suffix.lower() == ".ipynb":
                source, place = _notebook(path.read_bytes())
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")  # Such as for an invalid escape in a string.
                found = references(ast.parse(source), self.api.exists)
        except _UNREADABLE as error:
            line = getattr(error, "lineno", None) if isinstance(error, SyntaxError) else None
            where = f"{path}:{place(line)}" if line else path
            cause = error.msg if isinstance(error, SyntaxError) else str(error) or "it is too deep"
            self.unreadable.append(f"{where}: cannot be checked: {cause}")
        else:
            found.sort(key=lambda each: each.line)
            self.used += [(f"{path}:{place(each.line)}", each) for each in found]

    def look_up(self, api: Api) -> None:
        # A project may add to Paddle what it needs.
        added = {name for _, each in self.used if each.kind == "assign" for name in each.names}
        for place, each in self.used:
            options = [
                api.missing_op(name)
                if each.kind == "op"
                else api.missing(name, each.kind == "call")
                for name in each.names
            ]
            if all(options) and (missing := options[0]) and missing.name not in added:
                self.missing.setdefault((place, missing), each.is_deferred)


def _count(number: int, noun: str) -> str:
    return f"{number} {noun}{'s' * (number != 1)}"


def check(paths: Sequence[str]) -> int:
    """Print what is used and not offered. Return 1 if there is any, or a file is unreadable."""
    files, state = [file for path in paths for file in _files(path)], _Check()
    for file in tqdm(files, "Reading", unit="file", delay=2, leave=False, disable=None):
        state.read(file)
    if state.api:
        state.look_up(state.api)
    for (place, (name, advice)), is_deferred in state.missing.items():
        when = ", if this line is reached" * is_deferred
        print(f"{place}: {name} is not offered{when}. {advice}")
    for line in state.unreadable:
        print(line)
    names = {name for _, (name, _) in state.missing}
    summary = (
        f"{_count(len(names), 'name')} not offered" if names else "all that is used is offered"
    )
    failed = f" {_count(len(state.unreadable), 'file')} could not be checked." * any(
        state.unreadable
    )
    print(f"Checked {_count(len(files) - len(state.unreadable), 'file')}: {summary}.{failed}")
    return int(bool(names or state.unreadable))
