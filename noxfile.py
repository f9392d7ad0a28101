"""Builds, versions and tests Sampan's packages. docs/development.md describes each session."""

from __future__ import annotations

import hashlib
import os
import re
import shutil
import sys
import sysconfig
from pathlib import Path

import nox

nox.needs_version = ">=2025.2.9"
nox.options.sessions = ["lint", "typecheck", "tests"]

ROOT = Path(__file__).parent.resolve()
PACKAGES = {
    path.parent.name: path.parent for path in sorted(ROOT.glob("packages/*/pyproject.toml"))
}
# The all-in-one distribution has a version too.
PROJECTS = {**PACKAGES, "sampan": ROOT}


def group(name: str) -> tuple[str, ...]:
    """Return the requirements in one of the root's dependency groups."""
    return nox.project.dependency_groups(nox.project.load_toml(ROOT / "pyproject.toml"), name)


def metadata(name: str) -> dict[str, list[str]]:
    """Return the ``[project]`` table of a package."""
    return dict(nox.project.load_toml(PROJECTS[name] / "pyproject.toml")["project"])


def with_dependencies(*names: str) -> set[str]:
    """Return the packages ``names`` and every one that they need."""
    found = set(names)
    for name in names:
        needed = re.findall(r"sampan-(\w+)", " ".join(metadata(name)["dependencies"]))
        found |= with_dependencies(*needed)
    return found


def kernels_wheel(session: nox.Session) -> Path:
    """Return the kernels' wheel, which is rebuilt only when its sources have changed."""
    # A new compiler's new warnings should stop CI, and not a user's first run.
    strict = "ON" if os.environ.get("CI") else "OFF"
    target = f"{sys.implementation.cache_tag}-{sysconfig.get_platform()}"
    digest = hashlib.sha256(strict.encode())
    package = PACKAGES["kernels"]
    for path in sorted([*ROOT.glob("csrc/**/*"), *package.glob("src/**/*"), *package.glob("*")]):
        if path.is_file() and "__pycache__" not in path.parts:
            digest.update(path.name.encode() + path.read_bytes())
    wheels = ROOT / "build" / target / "wheels"
    folder = wheels / digest.hexdigest()[:16]
    if not any(folder.glob("*.whl")):
        shutil.rmtree(wheels, ignore_errors=True)
        session.log("Compiling the kernels, which takes a few minutes the first time.")
        session.run_install(
            *("python", "-m", "pip", "wheel", "--quiet", "--no-deps", "--wheel-dir", folder),
            f"--config-settings=build-dir={wheels.parent / 'cmake'}",
            f"--config-settings=cmake.define.SAMPAN_WERROR={strict}",
            package,
        )
    return next(folder.glob("*.whl"))


def install(session: nox.Session, *names: str, tools: tuple[str, ...] = ()) -> None:
    """Install packages, what they need and nothing else, with the Python ones editable."""
    editable = [
        f"--editable={PACKAGES[n]}" for n in sorted(with_dependencies(*names) - {"kernels"})
    ]
    session.install(str(kernels_wheel(session)), *editable, *tools)


@nox.session
def tests(session: nox.Session) -> None:
    """Test everything, or with `-- NAME` one package alone. Other arguments go to pytest."""
    arguments = list(session.posargs)
    names = list(PACKAGES)
    if arguments and arguments[0] in PACKAGES:
        names, arguments[0] = arguments[:1], f"tests/{arguments[0]}"
    install(session, *names, tools=group("test"))
    session.run("pytest", "--quiet", "--numprocesses=auto", *arguments)


@nox.session
def parity(session: nox.Session) -> None:
    """Compare with real Paddle 3.3.1 and 2.6.2, which this installs apart, and with libraries."""
    install(session, *PACKAGES, tools=(*group("test"), "huggingface_hub", "tokenizers<1"))
    folder = ROOT / "build" / "parity"
    peers = {"3": ["paddlepaddle==3.3.1"], "2": ["paddlepaddle==2.6.2", "numpy<2"]}
    for release, requirements in peers.items():
        session.env[f"PADDLE_{release}"] = python = str(folder / release / "bin" / "python")
        session.run_install("python", "-m", "venv", folder / release)
        session.run_install(
            python, "-m", "pip", "install", "-q", "setuptools", *requirements, external=True
        )
    session.env["PADDLE_LIBRARIES"] = libraries = str(folder / "libraries")
    session.install("--no-deps", "--upgrade", "--target", libraries, *group("libraries"))
    session.run("pytest", "--quiet", *(session.posargs or ["tests/parity"]))


@nox.session
def cuda_compile(session: nox.Session) -> None:
    """Compile the CUDA kernels, and run the device's tests: on a GPU, or else on a double."""
    install(session, *PACKAGES, tools=(*group("test"), *group("cuda_compile")))
    arguments = session.posargs or ["--numprocesses=auto"]
    session.run("pytest", "--quiet", "tests/cuda", *arguments, env={"SAMPAN_TEST_CUDA": "1"})


@nox.session
@nox.parametrize("extra", ["cuda12", "cuda13"], ids=["cuda12", "cuda13"])
def gpu(session: nox.Session, extra: str) -> None:
    """Run tests on a GPU: the device's, those of `-- NAME`, or with `-- bench` the benchmark."""
    if shutil.which("nvidia-smi") is None:
        session.skip("there is no NVIDIA driver here. cuda_compile checks what it can without one.")
    libraries = nox.project.load_toml(ROOT / "pyproject.toml")["project"]["optional-dependencies"]
    install(session, *PACKAGES, tools=(*group("test"), *libraries[extra]))
    name, *rest = session.posargs or ["cuda"]
    session.env.update({"SAMPAN_TEST_CUDA": "1"} if name == "cuda" else {"SAMPAN_DEVICE": "gpu"})
    if name == "bench":
        session.run("python", "tests/benchmarks/compare.py", *rest, "eager")
    else:
        session.run("pytest", "--quiet", f"tests/{name}", *rest)


@nox.session
def lint(session: nox.Session) -> None:
    """Check formatting, style, and that each package imports only what it may."""
    session.install(*group("lint"))
    session.run("ruff", "check")
    session.run("ruff", "format", "--check")
    sources = [
        path.relative_to(ROOT)
        for path in [*ROOT.glob("csrc/**/*"), *ROOT.glob("packages/*/src/**/*.h")]
        if path.suffix in (".h", ".cpp", ".cu")
    ]
    session.run("clang-format", "--dry-run", "--Werror", *sources, log=False)
    paths = os.pathsep.join(str(package / "src") for package in PACKAGES.values())
    session.run("lint-imports", env={"PYTHONPATH": paths})


@nox.session
def typecheck(session: nox.Session) -> None:
    """Run mypy on the source."""
    session.install(*group("typecheck"), *metadata("sampan")["dependencies"])
    session.run("mypy")


@nox.session
def build(session: nox.Session) -> None:
    """Put every package's wheel and sdist in dist/."""
    dist = ROOT / "dist"
    shutil.rmtree(dist, ignore_errors=True)
    session.install("build")
    for name, package in PACKAGES.items():
        only = ["--sdist"] if name == "kernels" else []
        session.run("python", "-m", "build", *only, "--outdir", dist, package, silent=True)
    shutil.copy(kernels_wheel(session), dist)
    session.log(f"Built {len(list(dist.glob('sampan*')))} files in {dist}.")


def bumped(current: str, change: str) -> str:
    """Return the version after ``change``: major, minor, patch, or a version itself."""
    if change not in (parts := ["major", "minor", "patch"]):
        return change
    numbers, position = list(map(int, current.split("."))), parts.index(change)
    return ".".join(map(str, [*numbers[:position], numbers[position] + 1, 0, 0][:3]))


@nox.session(venv_backend="none")
def version(session: nox.Session) -> None:
    """Show the versions, or with `-- NAME major|minor|patch|X.Y.Z` bump one and the pins on it."""
    if session.posargs:
        name, change = [*session.posargs, ""][:2]
        is_valid = name in PROJECTS and re.fullmatch(r"major|minor|patch|\d+\.\d+\.\d+", change)
        if not is_valid or len(session.posargs) > 2:
            session.error(f"Give one of {', '.join(PROJECTS)}, then major, minor, patch or X.Y.Z.")
        new = bumped(str(metadata(name)["version"]), change)
        for other, folder in PROJECTS.items():
            text = (folder / "pyproject.toml").read_text(encoding="utf-8")
            if other == name:
                text = re.sub(r'(?m)^version = ".*"', f'version = "{new}"', text, count=1)
            text = re.sub(rf'"sampan-{name}==[^"]*"', f'"sampan-{name}=={new}"', text)
            (folder / "pyproject.toml").write_text(text, encoding="utf-8")
    for name in PROJECTS:
        print(f"{name:10} {metadata(name)['version']}")


@nox.session
def bench(session: nox.Session) -> None:
    """Measure start-up and training. `-- --paddle PYTHON --torch PYTHON` adds the peers."""
    # Not editable, so that start-up and size are those of a user's install.
    others = [str(package) for name, package in PACKAGES.items() if name != "kernels"]
    session.install(str(kernels_wheel(session)), *others)
    session.run("python", "tests/benchmarks/startup.py")
    session.run("python", "tests/benchmarks/recompute.py")
    session.run("python", "tests/benchmarks/compare.py", *session.posargs)


@nox.session
def demo(session: nox.Session) -> None:
    """Train the demo's language model. Arguments go to `sampan demo`."""
    install(session, "cli")
    with session.chdir(session.invoked_from):
        session.run("sampan", "demo", *session.posargs)
