"""Where Paddle keeps the weight-only products."""

from sampan.nn.functional.weight_only import *
