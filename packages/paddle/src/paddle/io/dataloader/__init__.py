"""The module that Paddle defines its datasets and samplers in."""

from paddle.io.dataloader import collate, dataloader_iter
from sampan.dataloader import *
