"""The PaddlePaddle release whose API this is. `sampan info` shows Sampan's own versions."""

__all__ = ["cuda", "cudnn", "full_version", "major", "minor", "patch", "rc"]

full_version = "3.3.1"
major, minor, patch = full_version.split(".")
rc = "0"


def cuda() -> str:
    """Return the CUDA version in use, which Paddle spells "False" when there is none."""
    return "False"


def cudnn() -> str:
    """Return "False", as cuDNN is not used."""
    return "False"
