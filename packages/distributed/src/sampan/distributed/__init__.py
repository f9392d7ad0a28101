"""Collectives and data-parallel training across processes and machines, on MPI."""

from sampan.distributed._collectives import (
    ReduceOp,
    all_gather,
    all_reduce,
    alltoall,
    alltoall_single,
    barrier,
    broadcast,
    gather,
    reduce,
    reduce_scatter,
    scatter,
    wait,
)
from sampan.distributed._data_parallel import DataParallel
from sampan.distributed._groups import (
    Group,
    ParallelEnv,
    destroy_process_group,
    get_backend,
    get_group,
    get_rank,
    get_world_size,
    init_parallel_env,
    is_initialized,
)
from sampan.distributed._new_group import new_group
from sampan.distributed._objects import (
    all_gather_object,
    broadcast_object_list,
    recv_object_list,
    scatter_object_list,
    send_object_list,
)
from sampan.distributed._p2p import P2POp, batch_isend_irecv, irecv, isend, recv, send
from sampan.distributed._spawn import spawn
from sampan.distributed._sync_batch_norm import SyncBatchNorm

__all__ = [
    "DataParallel",
    "Group",
    "P2POp",
    "ParallelEnv",
    "ReduceOp",
    "SyncBatchNorm",
    "all_gather",
    "all_gather_object",
    "all_reduce",
    "alltoall",
    "alltoall_single",
    "barrier",
    "batch_isend_irecv",
    "broadcast",
    "broadcast_object_list",
    "destroy_process_group",
    "gather",
    "get_backend",
    "get_group",
    "get_rank",
    "get_world_size",
    "init_parallel_env",
    "irecv",
    "is_initialized",
    "isend",
    "new_group",
    "recv",
    "recv_object_list",
    "reduce",
    "reduce_scatter",
    "scatter",
    "scatter_object_list",
    "send",
    "send_object_list",
    "spawn",
    "wait",
]
