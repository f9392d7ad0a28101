"""The optimizer of model parallelism, which is not offered."""

from paddle.distributed.fleet.meta_optimizers.dygraph_optimizer import HybridParallelOptimizer
