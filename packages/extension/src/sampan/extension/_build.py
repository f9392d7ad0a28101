"""Compiles sources into a shared library, cached by everything that went into it."""

from __future__ import annotations

import contextlib
import hashlib
import json
import os
import re
import shlex
import shutil
import subprocess
import tempfile
import warnings
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from pathlib import Path

from sampan import kernels
from sampan.core.progress import progress

PathLike = str | os.PathLike[str]

# Hidden symbols give each library its own list of operators.
_FLAGS = ["-std=c++17", "-O2", "-fPIC", "-fvisibility=hidden"]


class BuildError(RuntimeError):
    """The compiler failed, or is missing."""


def get_include() -> str:
    """Return the folder that holds ``paddle/extension.h``."""
    return str(Path(__file__).with_name("include"))


def get_build_directory(verbose: bool = False) -> str:
    """Return the cache of builds, which PADDLE_EXTENSION_DIR may name."""
    folder = os.environ.get("PADDLE_EXTENSION_DIR") or Path.home() / ".cache/paddle_extensions"
    if verbose:
        print(f"Custom operators are built in {folder}.")
    os.makedirs(folder, exist_ok=True)
    return str(folder)


def _compiler() -> tuple[list[str], object]:
    """Return the compiler's command, and what changes when it is upgraded."""
    name, *rest = shlex.split(os.environ.get("CXX") or "c++")
    if (path := shutil.which(name)) is None:
        raise BuildError(f"There is no C++ compiler {name!r}. Install one, or name it in CXX.")
    status = os.stat(path)
    return [path, *rest], (os.path.realpath(path), status.st_size, status.st_mtime_ns)


def _digest(settings: object, files: Iterable[PathLike]) -> str:
    digest = hashlib.sha256(repr(settings).encode())
    for file in files:
        digest.update(hashlib.sha256(Path(file).read_bytes()).digest())
    return digest.hexdigest()[:24]


def _run(command: Sequence[PathLike]) -> str:
    line = shlex.join(map(str, command))
    done = subprocess.run(command, capture_output=True, text=True, errors="replace")
    if done.returncode:
        raise BuildError(f"This command failed: {line}\n{done.stdout}{done.stderr}")
    return f"{line}\n{done.stderr}"


def _run_all(label: str, commands: Sequence[Sequence[PathLike]], verbose: bool) -> None:
    with (
        progress(label, len(commands), "file") as advance,
        ThreadPoolExecutor(kernels.get_num_threads()) as pool,
    ):
        runs = [pool.submit(_run, command) for command in commands]
        try:
            for run in runs:
                while wait([run], timeout=0.5).not_done:
                    advance(0)
                run.result()
                advance(1)
        finally:
            pool.shutdown(cancel_futures=True)
    if verbose:
        print(*(run.result() for run in runs), sep="", end="")


def _prerequisites(rule: Path) -> list[str]:
    """Return the files in a rule of Make's that the compiler wrote."""
    text = os.fsdecode(rule.read_bytes()).partition(": ")[2].replace("\\\n", " ")
    names = re.findall(r"(?:\\.|\S)+", text)
    return [os.path.abspath(re.sub(r"\\([ #])", r"\1", name).replace("$$", "$")) for name in names]


def _host_sources(sources: Sequence[PathLike]) -> list[str]:
    if isinstance(sources, (str, os.PathLike)):
        raise TypeError(f"sources must be a list of paths, not {sources!r}.")
    paths = [os.path.abspath(source) for source in sources]
    if skipped := [path for path in paths if path.endswith(".cu")]:
        warnings.warn(f"Custom operators run on the CPU, so {skipped} are left out.", stacklevel=4)
    if paths == skipped:
        raise ValueError(f"sources is {list(sources)}, which holds no C++ file.")
    return [path for path in paths if path not in skipped]


def build(
    sources: Sequence[PathLike],
    folder: PathLike,
    includes: Iterable[PathLike] = (),
    flags: Iterable[str] = (),
    link_flags: Iterable[str] = (),
    verbose: bool = False,
) -> Path:
    """Return the library of ``sources``, which is compiled only if ``folder`` does not have it.

    A build works in a folder of its own and renames its results into place, so builds may race.
    """
    files, (compiler, identity) = _host_sources(sources), _compiler()
    searched = [f"-I{os.path.abspath(each)}" for each in (get_include(), *includes)]
    flags, link_flags = [*_FLAGS, *searched, *flags], list(link_flags)
    key = _digest((compiler, identity, flags, link_flags, files), files)
    # Only the compiler knows which headers it reads, so the last build's list is kept.
    listing = Path(folder, f"{key}.json")
    with contextlib.suppress(OSError, ValueError):
        library = Path(folder, f"{_digest(key, json.loads(listing.read_bytes()))}.so")
        if library.is_file():
            return library

    os.makedirs(folder, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder) as scratch:
        objects = [Path(scratch, f"{at}.o") for at in range(len(files))]
        steps: list[list[PathLike]] = [
            [*compiler, *flags, "-MMD", "-c", file, "-o", made]
            for file, made in zip(files, objects, strict=True)
        ]
        _run_all(f"Compiling {Path(folder).name}", steps, verbose)
        link: list[PathLike] = [*compiler, *flags, "-shared", *objects, *link_flags]
        _run_all(f"Linking {Path(folder).name}", [[*link, "-o", f"{scratch}/so"]], verbose)
        read = sorted({name for made in objects for name in _prerequisites(made.with_suffix(".d"))})
        Path(scratch, "json").write_text(json.dumps(read), encoding="ascii")
        with open(f"{scratch}/so", "rb") as linked:
            os.fsync(linked.fileno())
        os.replace(f"{scratch}/so", library := Path(folder, f"{_digest(key, read)}.so"))
        os.replace(f"{scratch}/json", listing)
    return library
