"""The module that Paddle defines its datasets and samplers in."""

from paddle.io.dataloader import collate
from sampan.dataloader import *
