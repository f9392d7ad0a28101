"""The ``sampan`` command."""

from sampan.cli._command import main

__all__ = ["main"]
