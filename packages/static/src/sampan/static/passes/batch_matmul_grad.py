"""Replaces the per-step matmuls of an RNN weight's gradient with one large matmul.

In an unrolled recurrence a weight's gradient is a sum of ``x[t].T @ grad[t]``. Each term is too
thin to keep the processor busy, and is written out only to be added. With the steps' rows joined,
the sum is one product, and the bias's gradient is one sum over the same joined rows.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from sampan.core import ops
from sampan.core.ops.concat_split import concat_op
from sampan.core.ops.shape import sum_like
from sampan.static.ir.graph import Graph, Instruction, Value
from sampan.static.passes.rewriter import Uses, rewrite
from sampan.static.passes.shape_env import KernelKind, ShapeEnv


def find_sums(
    instructions: Sequence[Instruction], uses: Uses, sizes: ShapeEnv
) -> dict[Value, list[Value]]:
    """Return the terms of each tree of additions whose partial sums nothing else reads."""
    sums: dict[Value, list[Value]] = {}
    for each in instructions:
        if each.op is not ops.add:
            continue
        x, y = each.args.x, each.args.y
        if sizes.is_native(each, KernelKind.ELEMENTWISE) and sizes.same_shape(x.shape, y.shape):
            terms, more = (sums.pop(v) if v in sums and uses[v] == 1 else [v] for v in (x, y))
            terms += more
            sums[each.outputs[0]] = terms
    return sums


def _is_thin_product(instruction: Instruction, sizes: ShapeEnv) -> bool:
    if instruction.op is not ops.matmul:
        return False
    args = instruction.args
    x, y = args.x, args.y
    if not (args.transpose_x and not args.transpose_y and x.spec.ndim == y.spec.ndim == 2):
        return False
    # Joining copies the operands, which must cost less than the pass over the result that it saves.
    (depth, rows), columns = sizes.example_shape(x), sizes.example(y.shape[1])
    return depth * (rows + columns) <= 2 * rows * columns and sizes.is_native(instruction)


def _is_sum_of_rows(instruction: Instruction, sizes: ShapeEnv) -> bool:
    if instruction.op is not sum_like:
        return False
    x, like = instruction.args.x, instruction.args.like
    return bool(x.spec.ndim == 2 and sizes.same_shape(like.shape, x.shape[1:]))


def _select(
    sums: Mapping[Value, Sequence[Value]], producers: Mapping[Value, Instruction], sizes: ShapeEnv
) -> dict[Value, list[Instruction]]:
    """Return, for the sums that are worth fusing, the instructions to do as one."""
    made = {total: [producers[v] for v in terms if v in producers] for total, terms in sums.items()}
    products = {
        total: [part for part in each if _is_thin_product(part, sizes)]
        for total, each in made.items()
    }
    selected = {total: parts for total, parts in products.items() if len(parts) > 1}
    joined = {tuple(part.args.y for part in parts) for parts in selected.values()}
    for total, each in made.items():
        parts = [part for part in each if _is_sum_of_rows(part, sizes)]
        if tuple(part.args.x for part in parts) in joined:
            selected[total] = parts
    return selected


def _fuse(
    instructions: Sequence[Instruction], uses: Uses, sizes: ShapeEnv
) -> Sequence[Instruction]:
    if sum(_is_thin_product(each, sizes) for each in instructions) < 2:
        return instructions
    sums = find_sums(instructions, uses, sizes)
    producers = {v: each for each in instructions for v in each.outputs if uses[v] == 1}
    selected = _select(sums, producers, sizes)
    if not selected:
        return instructions
    result: list[Instruction] = []
    joined: dict[tuple[Value, ...], Value] = {}

    def join(parts: Sequence[Instruction], name: str) -> Value:
        rows = tuple(getattr(part.args, name) for part in parts)
        if rows not in joined:
            result.append(sizes.call(concat_op, [list(rows), 0], parts[0].location))
            joined[rows] = result[-1].outputs[0]
        return joined[rows]

    for each in instructions:
        parts = selected.get(each.outputs[0]) if each.outputs else None
        if not parts:
            result.append(each)
            continue
        batched = ("y", "x") if parts[0].op is ops.matmul else ("x",)
        whole = parts[0].with_args(**{name: join(parts, name) for name in batched})
        total = sizes.call(whole.op, whole.arguments, whole.location)
        fused = {part.outputs[0] for part in parts}
        for term in sums[each.outputs[0]]:
            if term not in fused:
                result.append(total)
                total = sizes.call(each.op, [total.outputs[0], term], each.location)
        result.append(Instruction(total.op, total.arguments, each.outputs, False, total.location))
    return result


def batch_matmul_grad(graph: Graph, sizes: ShapeEnv) -> Graph:
    """Replace sums of thin products, and the sums of rows that go with them."""
    return rewrite(graph, _fuse, sizes)
