"""A check that the installation works."""

from paddle.utils import run_check

__all__ = ["run_check"]
