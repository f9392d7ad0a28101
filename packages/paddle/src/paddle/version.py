"""The PaddlePaddle release whose API this is. `sampan info` shows Sampan's own versions."""

import os
import re

from paddle import _lazy

__all__ = ["commit", "cuda", "cudnn", "full_version", "major", "minor", "patch", "rc", "show"]

# A library that picks its code by the version can be told an older one.
full_version = os.environ.get("SAMPAN_PADDLE_VERSION") or "3.3.1"
if not re.fullmatch(r"\d+\.\d+\.\d+", full_version):
    raise ValueError(f"SAMPAN_PADDLE_VERSION is {full_version!r}, but must be like 1.8.5.")
major, minor, patch = full_version.split(".")
rc = "0"
# This is no build of Paddle's repository.
commit = "0" * 40
istaged = True


def cuda() -> str:
    """Return the CUDA version in use, which Paddle spells "False" when there is none."""
    from sampan.cuda.runtime import cuda_version

    number = cuda_version()
    return f"{number // 1000}.{number % 1000 // 10}" if number else "False"


def cudnn() -> str:
    """Return the cuDNN version in use, or "False"."""
    from paddle.device import get_cudnn_version

    number = get_cudnn_version()
    return f"{number // 10000}.{number // 100 % 100}.{number % 100}" if number else "False"


def xpu() -> str:
    """Return "False", as Kunlun's libraries and Paddle's compiler are not used."""
    return "False"


cinn = xpu_xccl = xpu


def show() -> None:
    """Print the version and its parts."""
    parts = {"full_version": full_version, "major": major, "minor": minor, "patch": patch, "rc": rc}
    for name, value in {**parts, "cuda": cuda(), "cudnn": cudnn()}.items():
        print(f"{name}: {value}")


__getattr__, __dir__ = _lazy.attach(__name__)
