"""Features of sound, and WAV files."""

from paddle import _lazy
from paddle.audio import backends, functional
from paddle.audio.backends import info, load, save

__all__ = ["backends", "features", "functional", "info", "load", "save"]

__getattr__, __dir__ = _lazy.attach(__name__)
