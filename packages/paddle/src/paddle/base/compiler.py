"""CompiledProgram, and the strategies that scripts hand to it."""

from __future__ import annotations

import enum
from typing import Any, ClassVar

from paddle._refusals import refuse
from sampan.static import CompiledProgram

__all__ = ["BuildStrategy", "CompiledProgram", "ExecutionStrategy"]

_NOT_HINTS = ("gradient_scale_strategy", "num_iteration_per_run")


class _Hints:
    """Named settings with defaults. A misspelt name is an error."""

    _defaults: ClassVar[dict[str, Any]]

    def __init__(self) -> None:
        vars(self).update(self._defaults)

    def __setattr__(self, name: str, value: Any) -> None:
        if name not in self._defaults:
            raise AttributeError(f"{type(self).__name__} has no setting {name!r}.")
        if name in _NOT_HINTS and value != self._defaults[name]:
            refuse(type(self).__name__, f"a {name} of {value}")
        super().__setattr__(name, value)


_SWITCHES = """
    allow_cuda_graph_capture async_mode build_cinn_pass cache_runtime_context enable_addto
    enable_auto_fusion enable_backward_optimizer_op_deps enable_inplace enable_sequential_execution
    fuse_adamw fuse_all_optimizer_ops fuse_all_reduce_ops fuse_bn_act_ops fuse_bn_add_act_ops
    fuse_broadcast_ops fuse_dot_product_attention fuse_elewise_add_act_ops fuse_gemm_epilogue
    fuse_relu_depthwise_conv fuse_resunit fused_attention fused_feedforward memory_optimize
    remove_unnecessary_lock sequential_run sync_batch_norm use_hierarchical_allreduce
"""


class BuildStrategy(_Hints):
    """Tuning hints that change nothing: every plan is fused, reuses memory and has one device."""

    class ReduceStrategy(enum.Enum):
        """How several devices would combine their gradients."""

        Reduce = 0
        AllReduce = 1

    class GradientScaleStrategy(enum.Enum):
        """How several devices would scale their gradients. Only their mean is offered."""

        CoeffNumDevice = 0
        One = 1
        Customized = 2

    _defaults: ClassVar[dict[str, Any]] = {
        **dict.fromkeys(_SWITCHES.split(), False),
        "gradient_scale_strategy": GradientScaleStrategy.CoeffNumDevice,
        "hierarchical_allreduce_inter_nranks": 0,
        "is_distribution": False,
        "mkldnn_enabled_op_types": frozenset(),
        "trainers_endpoints": (),
        "debug_graphviz_path": "",
        "nccl_comm_num": 1,
        "num_trainers": 1,
        "reduce_strategy": ReduceStrategy.AllReduce,
        "trainer_id": 0,
    }


class ExecutionStrategy(_Hints):
    """Tuning hints that change nothing: the kernels' thread pool runs every plan."""

    _defaults: ClassVar[dict[str, Any]] = {
        "allow_op_delay": False,
        "num_iteration_per_drop_scope": 100,
        "num_iteration_per_run": 1,
        "num_threads": 0,
        "use_cuda": False,
        "use_experimental_executor": True,
        "use_thread_barrier": False,
    }
