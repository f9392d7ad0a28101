"""Wrappers of models."""

from paddle._refusals import not_offered
from paddle.distributed.fleet import distributed_model

__all__ = ["PipelineParallel", "distributed_model"]

PipelineParallel = not_offered("PipelineParallel", "pipelines of several stages")
