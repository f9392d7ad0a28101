"""The module that Paddle defines its datasets and samplers in."""

from paddle import _lazy
from paddle.io.dataloader import collate, dataloader_iter
from sampan.dataloader import *

__getattr__, __dir__ = _lazy.attach(__name__)
