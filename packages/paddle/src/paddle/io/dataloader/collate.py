"""The default ways to make a batch."""

from sampan.dataloader import default_collate_fn, default_convert_fn

__all__ = ["default_collate_fn", "default_convert_fn"]
