"""Utilities."""

from paddle.utils import dlpack, unique_name

__all__ = ["dlpack", "unique_name"]
