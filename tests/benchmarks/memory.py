"""Measures how memory grows over 10,000 training steps, and its peak while loading 1 GB."""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

import models
import worker

import paddle


def megabytes(field):
    (line,) = (each for each in Path("/proc/self/status").read_text().splitlines() if field in each)
    return int(line.split()[1]) * 1024 / 1e6


def train(mode):
    api, shapes = worker.Paddle(), json.loads(Path(__file__).with_name("shapes.json").read_text())
    if mode == "static":
        paddle.enable_static()
    step, sizes = getattr(api, mode)(*models.ptb(api, **shapes["ptb_tiny"])), []
    for count in (100, 10_000):
        for _ in range(count):
            step()
        sizes.append(megabytes("VmRSS"))
    print(f"{mode}: {sizes[1] - sizes[0]:.1f} MB more after 10,000 steps")


def load(path):
    before = megabytes("VmRSS")
    paddle.load(path, safetensors=path.endswith("safetensors"))
    print(
        f"loading 1,000 MB of {Path(path).suffix}: a peak of {megabytes('VmHWM') - before:.0f} MB"
    )


def main():
    for mode in ("eager", "static", "compiled"):
        subprocess.run([sys.executable, __file__, "train", mode], check=True)
    state = {f"w{at}": paddle.ones([size]) for at, size in enumerate([10**8, *[10**7] * 15])}
    with tempfile.TemporaryDirectory() as folder:
        for path in (f"{folder}/weights.pdparams", f"{folder}/weights.safetensors"):
            paddle.save(state, path, safetensors=path.endswith("safetensors"))
            subprocess.run([sys.executable, __file__, "load", path], check=True)


if __name__ == "__main__":
    globals()[sys.argv[1]](sys.argv[2]) if sys.argv[1:] else main()
