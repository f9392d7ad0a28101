"""Reads the files under a path, and prints what each uses that is not offered."""

from __future__ import annotations

import ast
import contextlib
import itertools
import os
import warnings
from collections.abc import Iterator, Sequence
from pathlib import Path

from tqdm import tqdm

from sampan import io
from sampan.cli.check import notebook
from sampan.cli.check.lookup import OP_ADVICE, Api, Missing
from sampan.cli.check.references import Kind, Reference, references
from sampan.cli.check.scopes import UNREADABLE, Project, Scope
from sampan.inference import saved_model

_SOURCES = (".py", ".ipynb")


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
    if path.suffix.lower() in (".pdparams", ".pdopt", ".safetensors"):
        raise ValueError(f"{given} holds only tensors. Check the source that loads it.")
    if path.is_file() and path.suffix.lower() != ".pdiparams":
        return [path]
    if not path.is_dir():
        try:
            return [saved_model.locate(given.removesuffix(".pdiparams"))[0]]
        except FileNotFoundError:
            raise ValueError(f"There is no source, folder or saved model at {given}.") from None
    if files := list(_files_in(path)):
        return files
    raise ValueError(f"{given} holds no Python source, notebook or saved model.")


def _missing(api: Api, name: str, kind: Kind) -> Missing | None:
    if kind == "op":
        return api.missing_op(name)
    if kind == "module":
        return api.missing_module(name)
    return api.missing(name.rpartition(".")[0] if kind == "assign" else name, kind == "call")


class _Check:
    def __init__(self) -> None:
        self.project: Project | None = None
        self.used: list[tuple[str, Reference]] = []
        self.missing: dict[tuple[str, Missing], bool] = {}
        self.unreadable: dict[Path, list[str]] = {}

    def read(self, path: Path) -> None:
        is_model = _is_model(path) or path.suffix.lower() == ".json"
        self.project = self.project if is_model else self.project or Project(Api())
        with self.reporting(path, str(path)), warnings.catch_warnings():
            warnings.simplefilter("ignore")  # Such as for an invalid escape in a string.
            if is_model or self.project is None:
                for op in saved_model.read_program(path).unknown_ops:
                    self.missing[str(path), Missing(f"The op {op}", OP_ADVICE)] = False
            elif path.suffix.lower() == ".ipynb":
                self.read_notebook(path, self.project)
            else:
                tree = ast.parse(path.read_bytes())
                self.add(str(path), tree, Scope(tree, self.project, path))

    def read_notebook(self, path: Path, project: Project) -> None:
        trees = {}
        for index, source in notebook.cells(path.read_bytes()).items():
            with self.reporting(path, place := f"{path}:cell {index}"):
                trees[place] = ast.parse(source)
        whole = ast.Module([node for tree in trees.values() for node in tree.body], [])
        scope = Scope(whole, project, path)
        for name in notebook.BUILTINS:
            scope.bind(name, None)
        for place, tree in trees.items():
            self.add(place, tree, scope)

    def add(self, place: str, tree: ast.Module, scope: Scope) -> None:
        found = sorted(references(tree, scope), key=lambda each: each.line)
        self.used += [(f"{place}:{each.line}", each) for each in found]

    @contextlib.contextmanager
    def reporting(self, path: Path, place: str) -> Iterator[None]:
        """Note a failure to read, and go on."""
        try:
            yield
        except UNREADABLE as error:
            line = error.lineno if isinstance(error, SyntaxError) else None
            where = f"{place}:{line}" if line else place
            cause = error.msg if isinstance(error, SyntaxError) else str(error) or "it is too deep"
            self.unreadable.setdefault(path, []).append(f"{where}: cannot be checked: {cause}")

    def look_up(self, api: Api) -> None:
        # A project may add to Paddle what it needs.
        added = {
            name.replace("()", "")
            for _, each in self.used
            if each.kind == "assign"
            for name in each.names
        }
        for place, each in self.used:
            options = [_missing(api, name, each.kind) for name in each.names]
            if all(options) and (missing := options[0]) and missing.name not in added:
                self.missing.setdefault((place, missing), each.is_deferred)


def _count(number: int, noun: str) -> str:
    return f"{number} {noun}{'s' * (number != 1)}"


def check(paths: Sequence[str]) -> int:
    """Print what is used and not offered. Return 1 if there is any, or a file is unreadable."""
    files, state = [file for path in paths for file in _files(path)], _Check()
    for file in tqdm(files, "Reading", unit="file", delay=2, leave=False, disable=None):
        state.read(file)
    if state.project:
        state.look_up(state.project.api)
    for (place, (name, advice)), is_deferred in state.missing.items():
        when = ", if this line is reached" * is_deferred
        print(f"{place}: {name} is not offered{when}. {advice}")
    for line in itertools.chain(*state.unreadable.values()):
        print(line)
    names = {name for _, (name, _) in state.missing}
    summary = f": {_count(len(names), 'name')} not offered" if names else ""
    if not names and not state.unreadable:
        summary = ": all that is used is offered"
    failed = len(state.unreadable)
    rest = f" {_count(failed, 'file')} could not be checked." if failed else ""
    print(f"Checked {_count(len(files) - failed, 'file')}{summary}.{rest}")
    return int(bool(names or state.unreadable))
