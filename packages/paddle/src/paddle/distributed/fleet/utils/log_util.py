"""The logger that libraries built on Fleet write to."""

import logging

__all__ = ["logger"]

logger = logging.getLogger("paddle.distributed.fleet")
