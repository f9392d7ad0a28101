"""The way in which Paddle's own layers append ops by name."""

from paddle._refusals import not_offered

__all__ = ["LayerHelper"]

LayerHelper = not_offered("LayerHelper", "appending Paddle's ops by name. Call the functions")
