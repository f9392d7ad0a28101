"""A sharded optimizer, which is not offered."""

from paddle._refusals import not_offered

GroupShardedOptimizerStage2 = not_offered("GroupShardedOptimizerStage2", "sharded optimizers")
