"""Sharded optimizers, which are not offered."""

from paddle.distributed.fleet.meta_optimizers.dygraph_optimizer import (
    DygraphShardingOptimizer,
    DygraphShardingOptimizerV2,
)
