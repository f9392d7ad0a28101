"""The order in which the passes run."""

from __future__ import annotations

from sampan.core import no_grad
from sampan.core.dispatch.modes import using_mode
from sampan.static.ir.effects import Mutated
from sampan.static.ir.graph import Graph
from sampan.static.passes.batch_matmul_grad import batch_matmul_grad
from sampan.static.passes.constant_folding import fold_constants
from sampan.static.passes.cse import cse
from sampan.static.passes.dce import dce
from sampan.static.passes.fold_batch_norm import fold_batch_norm
from sampan.static.passes.fuse_attention import fuse_attention
from sampan.static.passes.fuse_channels import fuse_channels
from sampan.static.passes.fuse_elementwise import fuse_elementwise
from sampan.static.passes.fuse_epilogue import fuse_epilogue
from sampan.static.passes.fuse_rms_norm import fuse_rms_norm
from sampan.static.passes.fuse_rotary import fuse_rotary
from sampan.static.passes.fuse_slice_grad import fuse_slice_grad
from sampan.static.passes.hoist_pools import hoist_pools
from sampan.static.passes.hoist_slices import hoist_slices
from sampan.static.passes.layout import assign_layouts
from sampan.static.passes.prepack import prepack_constants, prepack_shared
from sampan.static.passes.shape_env import ShapeEnv


def prepare_weights(graph: Graph, mutated: Mutated) -> Graph:
    """Run the passes that need no shapes, once for a whole graph."""
    with using_mode(None), no_grad():
        for run in (fold_constants, fold_batch_norm, prepack_constants):
            graph = run(graph, mutated)
    return graph


def optimize(graph: Graph, mutated: Mutated, sizes: ShapeEnv) -> Graph:
    """Run the passes on a specialized stage."""
    graph = dce(cse(graph, mutated))
    if not mutated:
        graph = fuse_channels(assign_layouts(hoist_pools(graph, sizes), sizes), sizes)
    for run in (
        fuse_attention,
        fuse_rms_norm,
        fuse_rotary,
        fuse_slice_grad,
        batch_matmul_grad,
        fuse_epilogue,
        hoist_slices,
        prepack_shared,
        fuse_elementwise,
    ):
        graph = run(graph, sizes)
    return graph
