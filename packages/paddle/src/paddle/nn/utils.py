"""Functions on a model's parameters."""

from sampan.optimizer import clip_grad_norm_, clip_grad_value_

__all__ = ["clip_grad_norm_", "clip_grad_value_"]
