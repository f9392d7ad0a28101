"""Builds, tests and benchmarks Sampan on a GPU, within ten minutes and with no network.

    python .ci/gpu.py --fetch build/gpu-wheels     # Beforehand, where there is a network.
    python .ci/gpu.py --wheels build/gpu-wheels [--logs FOLDER] [STAGE ...]

The machine needs a C++ compiler, CMake, ninja, pybind11, pytest with xdist, Hypothesis, SciPy,
Sampan's dependencies, CuPy, NVIDIA's libraries and PyTorch. The wheels are the two small bindings.
The stages run in the order of how much they tell, and each prints its result as it ends.
"""

from __future__ import annotations

import argparse
import importlib
import os
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
BUILD = ROOT / "build" / "gpu"
BINDINGS = ["nvmath-python>=1", "nvidia-cudnn-frontend>=1.18,<1.19"]
SECONDS = 570

PYTEST = ["-m", "pytest", "-q", "--tb=short", "-p", "no:cacheprovider", "--maxfail=30"]
PYTEST += [f"--numprocesses={min(os.cpu_count() or 1, 12)}"]
TABLE = "tests/cuda/test_op_table.py"
SUITES = ["autograd", "optimizer", "nn", "jit", "static", "inference", "trainer", "core"]
# Comparisons in float32 allow for no TF32, which cuDNN would use.
EXACT = {"NVIDIA_TF32_OVERRIDE": "0"}
DEVICE = {"SAMPAN_TEST_CUDA": "gpu", **EXACT}

# Python's arguments, the variables, and the most seconds.
STAGES = {
    "kernels": ([*PYTEST, "tests/cuda", f"--ignore={TABLE}"], DEVICE, 120),
    "bench": (["tests/benchmarks/gpu.py"], {}, 150),
    "table": ([*PYTEST, TABLE], DEVICE, 150),
    "suites": (
        [*PYTEST, *(f"tests/{x}" for x in SUITES)],
        {"SAMPAN_DEVICE": "gpu", **EXACT},
        SECONDS,
    ),
}


def fetch(folder: Path) -> None:
    """Download the bindings for Python 3.12 on x86-64."""
    platforms = [f"--platform=manylinux_2_{minor}_x86_64" for minor in (17, 27, 28)]
    command = [sys.executable, "-m", "pip", "download", "--no-deps", "--only-binary=:all:"]
    subprocess.run(
        [*command, "--python-version=3.12", *platforms, "-d", folder, *BINDINGS], check=True
    )


def require_device() -> None:
    """Exit unless CuPy sees a GPU. No test may fall back to a stand-in here."""
    code = "import cupy; print(cupy.cuda.runtime.getDeviceProperties(0)['name'].decode())"
    found = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    if found.returncode:
        sys.exit(f"CuPy sees no GPU: {found.stderr.strip().splitlines()[-1]}")
    print(f"device: {found.stdout.strip()}", flush=True)


def build(wheels: Path | None) -> list[Path]:
    """Compile the kernels and unpack the wheels. Return the folders to import from."""
    site, pybind11 = BUILD / "site", importlib.import_module("pybind11").get_cmake_dir()
    shutil.rmtree(site, ignore_errors=True)
    shutil.copytree(
        ROOT / "packages/kernels/src", site, ignore=shutil.ignore_patterns("*.so", "cuda")
    )
    settings = f"-Dpybind11_DIR={pybind11}", f"-DPython_EXECUTABLE={sys.executable}"
    for arguments in (
        [
            "-S",
            ROOT / "csrc",
            "-B",
            BUILD / "cmake",
            "-GNinja",
            "-DCMAKE_BUILD_TYPE=Release",
            *settings,
        ],
        ["--build", BUILD / "cmake"],
        ["--install", BUILD / "cmake", "--prefix", site],
    ):
        done = subprocess.run(["cmake", *map(str, arguments)], capture_output=True, text=True)
        if done.returncode:
            sys.exit(f"The build failed:\n{done.stdout[-3000:]}{done.stderr[-3000:]}")
    if wheels:
        command = [sys.executable, "-m", "pip", "install", "-q", "--no-index", "--no-deps"]
        subprocess.run([*command, "--target", site, *wheels.glob("*.whl")], check=True)
    return [site, *sorted(ROOT.glob("packages/*/src"))]


def run_stage(name: str, variables: dict[str, str], logs: Path, seconds: float) -> bool:
    """Run a stage within ``seconds``, print the end of its log, and return whether it passed."""
    (arguments, own, most), start = STAGES[name], time.monotonic()
    path = logs / f"{name}.log"
    with path.open("w") as log:
        streams = {"stdout": log, "stderr": log}
        child = subprocess.Popen(
            [sys.executable, "-u", *arguments],
            cwd=ROOT,
            env=variables | own,
            start_new_session=True,
            **streams,
        )
        try:
            verdict = "FAILED" if child.wait(max(min(most, seconds), 0)) else "passed"
        except subprocess.TimeoutExpired:
            os.killpg(child.pid, signal.SIGKILL)
            verdict = "CUT OFF"
    lines = path.read_text(errors="replace").splitlines()[-(8 if verdict == "passed" else 30) :]
    print(f"== {name}: {verdict} in {time.monotonic() - start:.0f} s")
    print(*(line[:160] for line in lines), sep="\n", flush=True)
    return verdict == "passed"


def main() -> int:
    """Return 0 if every stage passed."""
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("stages", nargs="*", default=list(STAGES), help=", ".join(STAGES))
    parser.add_argument("--fetch", type=Path, help="only download the wheels, to this folder")
    parser.add_argument("--wheels", type=Path, help="the folder that --fetch filled")
    parser.add_argument("--installed", action="store_true", help="use the installed Sampan")
    parser.add_argument("--logs", type=Path, default=BUILD / "logs")
    parser.add_argument("--seconds", type=float, default=SECONDS, help="for all of it")
    options = parser.parse_args()
    if unknown := set(options.stages) - STAGES.keys():
        parser.error(f"there is no stage {unknown.pop()}, only {', '.join(STAGES)}")
    if options.fetch:
        fetch(options.fetch)
        return 0
    deadline, variables = time.monotonic() + options.seconds, dict(os.environ)
    require_device()
    if not options.installed:
        folders = [*map(str, build(options.wheels)), variables.get("PYTHONPATH", "")]
        variables["PYTHONPATH"] = os.pathsep.join(filter(None, folders))
    options.logs.mkdir(parents=True, exist_ok=True)
    passed = [
        run_stage(x, variables, options.logs, deadline - time.monotonic()) for x in options.stages
    ]
    return 0 if all(passed) else 1


if __name__ == "__main__":
    sys.exit(main())
