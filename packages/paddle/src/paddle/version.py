"""The PaddlePaddle release whose API this is. `sampan info` shows Sampan's own versions."""

__all__ = ["commit", "cuda", "cudnn", "full_version", "major", "minor", "patch", "rc", "show"]

full_version = "3.3.1"
major, minor, patch = full_version.split(".")
rc = "0"
# This is no build of Paddle's repository.
commit = "0" * 40


def cuda() -> str:
    """Return the CUDA version in use, which Paddle spells "False" when there is none."""
    return "False"


def cudnn() -> str:
    """Return "False", as cuDNN is not used."""
    return "False"


def show() -> None:
    """Print the version and its parts."""
    parts = {"full_version": full_version, "major": major, "minor": minor, "patch": patch, "rc": rc}
    for name, value in {**parts, "cuda": cuda(), "cudnn": cudnn()}.items():
        print(f"{name}: {value}")
