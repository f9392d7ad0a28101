"""The launcher's command line."""

from paddle.distributed.launch import launch

launch()
