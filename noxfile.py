"""Builds, versions and tests Sampan's packages. docs/development.md describes each session."""

from __future__ import annotations

import contextlib
import hashlib
import itertools
import os
import re
import shutil
import sysconfig
import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import nox
import nox.command

nox.needs_version = ">=2025.2.9"
nox.options.sessions = ["lint", "typecheck", "tests"]

ROOT = Path(__file__).parent.resolve()
PACKAGES = {
    path.parent.name: path.parent for path in sorted(ROOT.glob("packages/*/pyproject.toml"))
}
# The all-in-one distribution has a version too.
PROJECTS = {**PACKAGES, "sampan": ROOT}
PYTHONS = nox.project.python_versions(nox.project.load_toml(ROOT / "pyproject.toml"))
DEMO = ["sampan", "demo", "--steps", "20"]
# The tests that compare native kernels with a reference, all within one process.
KERNEL_TESTS = [
    "tests/core/test_op_table.py",
    *(f"tests/core/ops/test_{name}.py" for name in ("matmul", "float_accuracy", "strided_inputs")),
    "tests/core/ops/nn",
    "tests/core/ops/fused",
    "tests/nn/test_functional_table.py",
    "tests/nn/ops/test_int8.py",
    "tests/nn/functional/test_weight_only.py",
    "tests/core/test_half_products.py",
    "tests/core/ops/test_special_kernels.py",
    "tests/nn/test_kernels.py",
    "tests/paddle/test_half_elementwise.py",
    "tests/nn/ops/test_ctc.py",
]


def group(name: str) -> tuple[str, ...]:
    """Return the requirements in one of the root's dependency groups."""
    return nox.project.dependency_groups(nox.project.load_toml(ROOT / "pyproject.toml"), name)


def metadata(name: str) -> dict[str, Any]:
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
    target = f"python{session.python or sysconfig.get_python_version()}-{sysconfig.get_platform()}"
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
    # One copy of the build backend spares each package an environment of its own.
    session.install(str(kernels_wheel(session)), "hatchling", "editables", *tools)
    if editable:
        session.install("--no-build-isolation", *editable)


def environment_for(session: nox.Session, name: str) -> Path:
    """Return the Python of an environment with a package, what it needs, and the test tools."""
    # The facade's tests are those of the whole product, the command included.
    needed = with_dependencies(*(PACKAGES if name == "paddle" else [name])) - {"kernels"}
    extras = metadata(name).get("optional-dependencies", {})
    tools = group("test-all" if name == "paddle" else "test")
    tools += tuple(each for extra in extras if "cuda" not in extra for each in extras[extra])
    folder = ROOT / "build" / "envs" / name
    session.run_install("uv", "venv", "--quiet", "--clear", "--python=python", folder, log=False)
    session.run_install(
        *("uv", "pip", "install", "--quiet", "--no-sources", "--python", folder),
        *(str(kernels_wheel(session)), *tools, *(f"--editable={PACKAGES[n]}" for n in needed)),
        log=False,
    )
    return folder / "bin" / "python"


def test_packages(
    session: nox.Session, options: Callable[[str], Iterable[str]], *skipped: str
) -> None:
    """Run each package's tests alone, or only those of the package that the arguments name."""
    names, arguments = [name for name in PACKAGES if name not in skipped], list(session.posargs)
    if arguments and arguments[0] in PACKAGES:
        names = [arguments.pop(0)]
    session.install("uv")
    failed = []
    for name in sorted(names, key=lambda name: len(with_dependencies(name))):
        command = ["-m", "pytest", "--quiet", "-n=auto", f"tests/{name}", *options(name)]
        try:
            # 5 says that a filter has left none of this package's tests.
            codes = [0, 5] if arguments else [0]
            python = environment_for(session, name)
            session.run(python, *command, *arguments, external=True, success_codes=codes)
        except nox.command.CommandFailed:
            failed.append(name)
    if failed:
        session.error(f"These packages failed: {', '.join(failed)}.")


@nox.session
def tests(session: nox.Session) -> None:
    """Test each package with only what it needs, or one with `-- NAME`. The rest goes to pytest."""
    test_packages(session, lambda name: [])


@nox.session(python=PYTHONS[0])
def floors(session: nox.Session) -> None:
    """Run the tests on the oldest Python, with the oldest release of each dependency."""
    project = metadata("sampan")
    extras = [each for name, each in project["optional-dependencies"].items() if "cuda" not in name]
    declared = [each.split(">=") for each in itertools.chain(project["dependencies"], *extras)]
    # The star admits OpenCV's fourth number.
    pins = [f"{name}=={floor}{'.0' * (2 - floor.count('.'))}.*" for name, floor in declared]
    constraints = Path(session.create_tmp(), "floors.txt")
    constraints.write_text("\n".join(pins), encoding="utf-8")
    session.env["UV_CONSTRAINT"] = str(constraints.resolve())
    test_packages(session, lambda name: [])


@nox.session
def coverage(session: nox.Session) -> None:
    """Check that each package's own tests run 85% of its lines. Arguments are as for `tests`."""
    # Most of cuda's tests need NVIDIA's libraries, which `cuda_compile` installs.
    test_packages(
        session, lambda name: [f"--cov={PACKAGES[name]}/src", "--cov-fail-under=85"], "cuda"
    )


@nox.session
def parity(session: nox.Session) -> None:
    """Compare with real Paddle 3.3.1 and 2.6.2, which this installs apart, and with libraries."""
    install(session, *PACKAGES, tools=(*group("test-all"), "huggingface_hub", "tokenizers<1"))
    folder = ROOT / "build" / "parity"
    peers = {
        "3": ["paddlepaddle==3.3.1", "opencv-python-headless"],
        "2": ["paddlepaddle==2.6.2", "numpy<2"],
    }
    for release, requirements in peers.items():
        session.env[f"PADDLE_{release}"] = python = str(folder / release / "bin" / "python")
        session.run_install("python", "-m", "venv", folder / release)
        session.run_install(
            python, "-m", "pip", "install", "-q", "setuptools", *requirements, external=True
        )
    session.env["PADDLE_LIBRARIES"] = libraries = str(folder / "libraries")
    session.install("--no-deps", "--upgrade", "--target", libraries, *group("libraries"))
    session.run("pytest", "--quiet", *(session.posargs or ["tests/parity"]))


@nox.session(python="3.11")
def toolkits(session: nox.Session) -> None:
    """Run the jobs on published toolkits in ../shared/toolkits, or those that `-- NAME` starts."""
    jobs = ROOT.parent / "shared" / "toolkits"
    if not jobs.is_dir():
        session.skip(f"the jobs belong in {jobs}, which is absent.")
    # PARL and PaddleSlim import pkg_resources, which later releases of setuptools lack.
    install(session, *PACKAGES, tools=("pip", "setuptools<81"))
    session.install("--no-build-isolation", str(PACKAGES["paddle"] / "paddlepaddle"))
    script = jobs / "install.sh"
    libraries = ROOT / "build" / "toolkits" / hashlib.sha256(script.read_bytes()).hexdigest()[:16]
    if not (done := libraries / "done").exists():
        shutil.rmtree(libraries.parent, ignore_errors=True)
        session.run("bash", script, Path(session.bin, "python"), libraries, external=True)
        done.touch()
    # The one other job runs paddle2onnx.
    names = ["ocr", "det", "seg", "clas", "nlp", "sci", "rl", "visualdl", "pip", "onnx_export"]
    names += ["quant", "slim"]
    session.run("python", jobs / "toolkits.py", "--lib", libraries, *(session.posargs or names))


@nox.session
def cuda_compile(session: nox.Session) -> None:
    """Check the CUDA backend without a GPU: on a double, and on CuPy over a stub driver."""
    install(session, *PACKAGES, tools=(*group("test-all"), *group("cuda_compile")))
    arguments = session.posargs or ["--numprocesses=auto"]
    for target in ("double", "stub"):
        environment = {"SAMPAN_TEST_CUDA": target}
        session.run("pytest", "--quiet", "tests/cuda", *arguments, env=environment)


@nox.session
@nox.parametrize("extra", ["cuda12", "cuda13"], ids=["cuda12", "cuda13"])
def gpu(session: nox.Session, extra: str) -> None:
    """Test and benchmark on a GPU, which must be there. Arguments go to .ci/gpu.py."""
    libraries = nox.project.load_toml(ROOT / "pyproject.toml")["project"]["optional-dependencies"]
    install(session, *PACKAGES, tools=(*group("test-all"), *libraries[extra], "torch"))
    session.run("python", ".ci/gpu.py", "--installed", *session.posargs)


def build_variant(session: nox.Session, name: str, *definitions: str) -> str:
    """Compile the kernels with other settings, and return a PYTHONPATH for that build."""
    folder = ROOT / "build" / name
    session.install("cmake", "ninja", "pybind11")
    pybind11 = str(session.run("pybind11-config", "--cmakedir", silent=True)).strip()
    options = [f"-D{each}" for each in (*definitions, f"pybind11_DIR={pybind11}")]
    session.run("cmake", "-S", "csrc", "-B", folder / "cmake", "-GNinja", *options, silent=True)
    session.run("cmake", "--build", folder / "cmake", f"-j{os.cpu_count()}", silent=True)
    shutil.rmtree(folder / "site", ignore_errors=True)
    shutil.copytree(
        PACKAGES["kernels"] / "src", folder / "site", ignore=shutil.ignore_patterns("*.so")
    )
    session.run("cmake", "--install", folder / "cmake", "--prefix", folder / "site", silent=True)
    return os.pathsep.join(map(str, [folder / "site", *ROOT.glob("packages/*/src")]))


@nox.session
def sanitize(session: nox.Session) -> None:
    """Run the pool under ThreadSanitizer, and kernels and plans under ASan and UBSan."""
    program = Path(session.create_tmp()) / "pool_stress"
    sources = [
        "tests/kernels/pool_stress.cpp",
        *(f"csrc/runtime/{name}.cpp" for name in ("parallel", "allocator", "platform")),
    ]
    command = ["g++", "-std=c++20", "-O1", "-g", "-fsanitize=thread", "-Icsrc", *sources]
    session.run(*command, "-o", program, external=True)
    session.run(program, external=True)

    session.install(*group("test-all"), *metadata("sampan")["dependencies"])
    flags = "-O1 -g1 -fsanitize=address,undefined -fno-sanitize-recover=all"
    path = build_variant(
        session,
        "sanitize",
        *("CMAKE_BUILD_TYPE=None", f"CMAKE_CXX_FLAGS={flags}"),
        # It is slow to instrument, and this build runs nowhere else.
        f"SAMPAN_AVX512={'avx512f' in Path('/proc/cpuinfo').read_text('ascii')}",
    )
    # Python was not linked with these, and ASan must find the C++ runtime when it starts.
    libraries = [
        str(session.run("g++", f"-print-file-name={name}", external=True, silent=True)).strip()
        for name in ("libasan.so", "libstdc++.so")
    ]
    session.env.update(PYTHONPATH=path, LD_PRELOAD=" ".join(libraries))
    session.env["ASAN_OPTIONS"] = "detect_leaks=0:allocator_may_return_null=1"
    tests = [*KERNEL_TESTS, "tests/static", "tests/paddle/test_bad_arguments.py"]
    tests += ["tests/paddle/test_half_precision.py", "tests/optimizer"]
    session.run("pytest", "--quiet", "--capture=sys", *(session.posargs or ["-n=auto", *tests]))


@nox.session
def clang(session: nox.Session) -> None:
    """Compile the kernels with Clang, or with `CXX`, with warnings as errors, and test them."""
    session.install(*group("test-all"), *metadata("sampan")["dependencies"])
    compiler = f"CMAKE_CXX_COMPILER={os.environ.get('CXX', 'clang++')}"
    path = build_variant(session, "clang", compiler, "CMAKE_BUILD_TYPE=Release", "SAMPAN_WERROR=ON")
    tests = session.posargs or ["-n=auto", *KERNEL_TESTS]
    session.run("pytest", "--quiet", *tests, env={"PYTHONPATH": path})


@nox.session
def avx512(session: nox.Session) -> None:
    """Test the AVX-512 and AMX kernels on a processor with only AVX2, by emulating them."""
    session.install(*group("test-all"), *metadata("sampan")["dependencies"])
    session.env["PYTHONPATH"] = build_variant(
        session,
        "avx512",
        *("CMAKE_BUILD_TYPE=None", "CMAKE_CXX_FLAGS=-O1", "CMAKE_DISABLE_PRECOMPILE_HEADERS=ON"),
        f"CMAKE_CXX_COMPILER_LAUNCHER={ROOT}/tests/kernels/emulation/compile",
    )
    session.run(
        "pytest", "--quiet", *(session.posargs or ["-n=auto", *KERNEL_TESTS, "tests/static"])
    )
    if not session.posargs:  # Again without VNNI and AVX512-BF16.
        tests = ["tests/nn/ops/test_int8.py", "tests/core/test_half_products.py"]
        session.run("pytest", "--quiet", *tests, env={"SAMPAN_PORTABLE": "1"})


@nox.session
def aarch64(session: nox.Session) -> None:
    """Cross-compile the kernels for aarch64, and run their tests under qemu-user."""
    compiler = "aarch64-linux-gnu-g++"
    if missing := [t for t in (compiler, "qemu-aarch64", "micromamba") if not shutil.which(t)]:
        session.error(f"This needs {' and '.join(missing)} on the PATH.")
    prefix, release = ROOT / "build/aarch64/python", sysconfig.get_python_version()
    if not prefix.exists():
        command = ["micromamba", "create", "-qy", "-c", "conda-forge", "--platform=linux-aarch64"]
        session.run(*command, "-p", prefix, f"python={release}", external=True)
        platforms = [f"--platform=manylinux{tag}_aarch64" for tag in ("2014", "_2_28")]
        target = f"--target={prefix}/lib/python{release}/site-packages"
        session.install(
            *platforms, "--only-binary=:all:", target, "ml_dtypes", "hypothesis", "pytest", "scipy"
        )
    path = build_variant(
        session,
        "aarch64",
        *("CMAKE_SYSTEM_NAME=Linux", "CMAKE_SYSTEM_PROCESSOR=aarch64", "CMAKE_BUILD_TYPE=Release"),
        *(f"CMAKE_CXX_COMPILER={compiler}", f"Python_INCLUDE_DIR={prefix}/include/python{release}"),
        *("SAMPAN_WERROR=ON", "PYTHON_MODULE_EXTENSION=.so", "PYTHON_MODULE_DEBUG_POSTFIX="),
    )
    python = ["qemu-aarch64", "-L", "/usr/aarch64-linux-gnu", f"{prefix}/bin/python"]
    session.env["PYTHONPATH"] = path
    session.run(*python, "-m", "pytest", "-q", *(session.posargs or KERNEL_TESTS), external=True)


@contextlib.contextmanager
def outside_checkout(session: nox.Session) -> Iterator[None]:
    """Work in an empty folder, and compile through ccache if it is installed."""
    if shutil.which("ccache"):
        # Each build has its own temporary copy of the sources, so only relative paths repeat.
        session.env.update(
            CMAKE_CXX_COMPILER_LAUNCHER="ccache",
            CCACHE_BASEDIR=tempfile.gettempdir(),
            SKBUILD_BUILD_DIR="build/cmake",
            SKBUILD_CMAKE_DEFINE="CMAKE_DISABLE_PRECOMPILE_HEADERS=ON",
        )
    with tempfile.TemporaryDirectory() as folder, session.chdir(folder):
        yield


def use_alone(session: nox.Session, install: Sequence[str], command: Sequence[str]) -> None:
    """Give `pip install` a clean environment, and run a command with only that on the PATH."""
    session.run("python", "-m", "venv", "--clear", "--without-pip", "clean", log=False)
    session.run("pip", "--python=clean", "install", "--quiet", "--no-compile", *install)
    session.run("env", f"PATH={Path('clean/bin').resolve()}", *command, external=True, silent=True)


@nox.session(python=PYTHONS)
def installs(session: nox.Session) -> None:
    """Run the demo outside the checkout, from a git URL of the last commit and from its wheel."""
    commit = str(session.run("git", "rev-parse", "HEAD", external=True, silent=True)).strip()
    with outside_checkout(session):
        use_alone(session, ["--cache-dir=cache", f"git+{ROOT.as_uri()}@{commit}"], DEMO)
        # pip keeps the wheel of a URL that names a commit, which saves compiling again.
        (wheel,) = Path("cache").rglob("sampan-*.whl")
        use_alone(session, ["--only-binary=:all:", str(wheel)], DEMO)
    session.notify("package_installs")


@nox.session
def package_installs(session: nox.Session) -> None:
    """Install each package's wheel in a clean environment, and run its README's example."""
    with tempfile.TemporaryDirectory() as folder:
        build_distributions(session, Path(folder, "dist"))
        with session.chdir(folder):
            for name, package in PACKAGES.items():
                readme = (package / "README.md").read_text(encoding="utf-8")
                examples = re.findall(r"(?s)```python\n(.*?)```", readme)
                Path("example.py").write_text("\n".join(examples), encoding="utf-8")
                command = ["python", "example.py"] if examples else ["sampan", "info"]
                use_alone(session, ["--find-links=dist", f"sampan-{name}"], command)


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
    workflows = ROOT.glob(".github/workflows/*.yml")
    session.run("check-jsonschema", "--builtin-schema", "vendor.github-workflows", *workflows)
    paths = os.pathsep.join(map(str, [ROOT / ".ci", *ROOT.glob("packages/*/src")]))
    session.run("lint-imports", env={"PYTHONPATH": paths})


@nox.session
def typecheck(session: nox.Session) -> None:
    """Run mypy on the source."""
    session.install(*group("typecheck"), *metadata("sampan")["dependencies"])
    session.run("mypy")


@nox.session
def stubs(session: nox.Session) -> None:
    """Write the type stubs of Tensor's methods and of the facade, after a change to either."""
    install(session, "paddle")
    session.run("python", ".ci/stubs.py")


@nox.session
def docs(session: nox.Session) -> None:
    """Build the manual and the API reference as a searchable site, in build/docs/html."""
    install(session, "paddle", tools=group("docs"))
    folder = ROOT / "build" / "docs"
    shutil.rmtree(folder, ignore_errors=True)
    session.run("python", "docs/site/pages.py", folder / "source")
    options = ["--quiet", "--fail-on-warning", "--conf-dir=docs/site"]
    session.run("sphinx-build", "-M", "html", folder / "source", folder, *options)
    session.log(f"Open {folder / 'html' / 'index.html'}.")


def build_distributions(session: nox.Session, folder: Path) -> None:
    """Put every package's wheel and sdist in ``folder``."""
    # As in `install`, the packages share one copy of the backends.
    session.install("build", "hatchling", "scikit-build-core", "pybind11")
    command = ["python", "-m", "build", "--no-isolation", "--outdir", str(folder)]
    for name, package in PACKAGES.items():
        only = ["--sdist"] if name == "kernels" else []
        session.run(*command, *only, package, silent=True)
    shutil.copy(kernels_wheel(session), folder)
    session.run(*command, "--wheel", PACKAGES["paddle"] / "paddlepaddle", silent=True)


@nox.session
def build(session: nox.Session) -> None:
    """Put every package's wheel and sdist in dist/."""
    dist = ROOT / "dist"
    shutil.rmtree(dist, ignore_errors=True)
    build_distributions(session, dist)
    session.log(f"Built {len(list(dist.glob('sampan*')))} files in {dist}.")


@nox.session
def wheels(session: nox.Session) -> None:
    """Put a manylinux wheel of all of Sampan in dist/, and train with it and no compiler."""
    session.install("auditwheel", "build", "patchelf")
    with outside_checkout(session):
        # The wheel is built from the sdist, which shows that the sdist is whole.
        session.run("python", "-m", "build", "--outdir", "built", ROOT, silent=True)
        session.run("auditwheel", "repair", "--wheel-dir=repaired", *Path("built").glob("*.whl"))
        (wheel,) = Path("repaired").iterdir()
        use_alone(session, ["--only-binary=:all:", str(wheel)], DEMO)
        (ROOT / "dist").mkdir(exist_ok=True)
        session.log(f"Built {shutil.copy(wheel, ROOT / 'dist')}.")


def bumped(current: str, change: str) -> str:
    """Return the version after ``change``: major, minor, patch, or a version itself."""
    if change not in (parts := ["major", "minor", "patch"]):
        return change
    numbers, position = list(map(int, current.split("."))), parts.index(change)
    return ".".join(map(str, [*numbers[:position], numbers[position] + 1, 0, 0][:3]))


@nox.session(venv_backend="none")
def version(session: nox.Session) -> None:
    """Show the versions, or with `-- NAME major|minor|patch|X.Y.Z` raise one and its users."""
    if session.posargs:
        name, change = [*session.posargs, ""][:2]
        is_valid = name in PROJECTS and re.fullmatch(r"major|minor|patch|\d+\.\d+\.\d+", change)
        if not is_valid or len(session.posargs) > 2:
            session.error(f"Give one of {', '.join(PROJECTS)}, then major, minor, patch or X.Y.Z.")
        # A distribution whose pins change is another one, and needs another version.
        users = [other for other in PACKAGES if name in with_dependencies(other)]
        changes = {**dict.fromkeys([*users, "sampan"], "patch"), name: change}
        versions = {n: bumped(metadata(n)["version"], how) for n, how in changes.items()}
        for other, new in versions.items():
            path = PROJECTS[other] / "pyproject.toml"
            text = path.read_text(encoding="utf-8")
            text = re.sub(r'(?m)^version = ".*"', f'version = "{new}"', text, count=1)
            for pinned, pin in versions.items():
                text = re.sub(rf'"sampan-{pinned}==[^"]*"', f'"sampan-{pinned}=={pin}"', text)
            path.write_text(text, encoding="utf-8")
    for name in PROJECTS:
        print(f"{name:13} {metadata(name)['version']}")


@nox.session
def bench(session: nox.Session) -> None:
    """Run the benchmarks. `-- --paddle PYTHON --paddle2 PYTHON --torch PYTHON` adds the peers."""
    # Not editable, so that start-up and size are those of a user's install.
    others = [str(package) for name, package in PACKAGES.items() if name != "kernels"]
    session.install(str(kernels_wheel(session)), *others, "matplotlib", "mpi4py", "mpich")
    session.install("huggingface_hub", "tokenizers<1", "opencv-python-headless", "six")
    session.install("pyclipper", "pyyaml", "shapely")
    session.install("--no-deps", "rapidocr-paddle==1.4.5")
    given, folder = dict(itertools.pairwise(session.posargs)), ROOT / "build" / "bench"
    speedups = Path(tempfile.mkdtemp(dir=session.create_tmp()), "speedups.jsonl")

    def run(script: str, *arguments: str | Path, python: str = "python") -> None:
        session.run(python, f"tests/benchmarks/{script}.py", *arguments, external=True)

    def peers(**flags: str) -> list[str]:
        return [f"--{flag}={given[name]}" for flag, name in flags.items() if name in given]

    for script in ("startup", "recompute", "memory", "growth", "varying", "gemm", "ranks"):
        run(script)
    run("decoding")
    run("ocr_int8")
    run("ops", *peers(torch="--torch"))
    run("compare", *peers(paddle="--paddle", torch="--torch"), "--save", speedups)
    if "--paddle2" in given and "--torch" in given:
        engines = peers(paddle="--paddle2", peers="--torch")
        run("zoo_export", folder / "zoo", python=given["--paddle2"])
        run("zoo", folder / "zoo", *engines, "--save", speedups)
        sampan = f"--sampan={session.bin}/python"
        run("zoo_int8", folder / "zoo", folder / "int8", sampan, python=given["--torch"])
        quantized = ["ocr_det", "ocr_rec", "resnet50", "ernie"]
        run("zoo", folder / "int8", *engines, f"--original={folder / 'zoo'}", *quantized)
    if "--chart" in given:
        run("chart", speedups, given["--chart"])


@nox.session
def demo(session: nox.Session) -> None:
    """Train the demo's language model. Arguments go to `sampan demo`."""
    install(session, "cli")
    with session.chdir(session.invoked_from):
        session.run("sampan", "demo", *session.posargs)
