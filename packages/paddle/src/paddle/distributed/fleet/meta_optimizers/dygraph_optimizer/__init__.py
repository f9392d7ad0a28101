"""Optimizers for kinds of parallelism that are not offered."""

from paddle._refusals import not_offered

DygraphShardingOptimizer = not_offered("DygraphShardingOptimizer", "sharded optimizers")
DygraphShardingOptimizerV2 = not_offered("DygraphShardingOptimizerV2", "sharded optimizers")
HybridParallelOptimizer = not_offered("HybridParallelOptimizer", "model parallelism")
