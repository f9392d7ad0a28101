"""The datasets of the 1.x tutorials, as readers. Each downloads its files on first use."""

from paddle import _lazy

__getattr__, __dir__ = _lazy.attach(__name__)
