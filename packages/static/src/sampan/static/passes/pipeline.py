"""The order in which the passes run."""

from __future__ import annotations

import collections
import importlib
from typing import Any

from sampan.core import no_grad, ops
from sampan.core.dispatch.modes import using_mode
from sampan.core.dispatch.op import Op
from sampan.core.ops.concat_split import concat_op
from sampan.core.ops.indexing import slice_grad_op, slice_op
from sampan.core.ops.nn.softmax import softmax
from sampan.core.ops.reduction import mean_op
from sampan.static.ir.effects import Mutated
from sampan.static.ir.graph import Graph
from sampan.static.passes.constant_folding import fold_constants
from sampan.static.passes.cse import cse
from sampan.static.passes.dce import dce
from sampan.static.passes.fold_batch_norm import fold_batch_norm
from sampan.static.passes.fuse_channels import fuse_channels
from sampan.static.passes.fuse_elementwise import fuse_elementwise
from sampan.static.passes.fuse_epilogue import fuse_epilogue
from sampan.static.passes.hoist_pools import hoist_pools
from sampan.static.passes.layout import assign_layouts
from sampan.static.passes.prepack import prepack_constants, prepack_shared
from sampan.static.passes.shape_env import ShapeEnv


def prepare_weights(graph: Graph, mutated: Mutated) -> Graph:
    """Run the passes that need no shapes, once for a whole graph."""
    with using_mode(None), no_grad():
        for run in (fold_constants, fold_batch_norm, prepack_constants):
            graph = run(graph, mutated)
    return graph


def _run_if_present(name: str, needed: list[Op[Any]], graph: Graph, sizes: ShapeEnv) -> Graph:
    """Import and run a pass that few graphs need, if this one has as many calls of each op."""
    calls = collections.Counter([each.op for each in graph.instructions])
    if any(calls[op] < needed.count(op) for op in needed):
        return graph
    run = getattr(importlib.import_module(f"sampan.static.passes.{name}"), name)
    return dce(run(graph, sizes))


def optimize(graph: Graph, mutated: Mutated, sizes: ShapeEnv) -> Graph:
    """Run the passes on a specialized stage."""
    graph = dce(cse(graph, mutated))
    if not mutated:
        graph = fuse_channels(assign_layouts(hoist_pools(graph, sizes), sizes), sizes)
    graph = _run_if_present("fuse_attention", [ops.matmul, softmax, ops.matmul], graph, sizes)
    graph = _run_if_present("fuse_rms_norm", [mean_op], graph, sizes)
    graph = _run_if_present("fuse_rotary", [concat_op, ops.multiply, ops.multiply], graph, sizes)
    graph = _run_if_present("fuse_slice_grad", [slice_grad_op, slice_grad_op], graph, sizes)
    graph = _run_if_present("batch_matmul_grad", [ops.matmul, ops.matmul], graph, sizes)
    graph = _run_if_present("hoist_slices", [slice_op], fuse_epilogue(graph, sizes), sizes)
    return fuse_elementwise(prepack_shared(graph, sizes), sizes)
