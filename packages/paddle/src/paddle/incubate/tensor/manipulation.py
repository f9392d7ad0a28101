"""A name that PaddleOCR's vision-language model imports, and uses only to train on many GPUs."""

from paddle._refusals import not_offered

create_async_load = not_offered("create_async_load", "offloading tensors in the background")
