"""Writes one kernel for a plan's chain of elementwise ops."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Any

from sampan.core.ops.fused.elementwise import chain_links
from sampan.cuda.arrays import Array
from sampan.cuda.nvrtc import kernel, launch, numbers, with_headers


@functools.lru_cache(maxsize=1024)
def chain_source(
    are_dense: tuple[bool, ...],
    rank: int,
    names: str,
    code: tuple[int, ...],
    results: tuple[int, ...],
) -> str:
    """Return the source for a chain. Only inputs that are not dense pay for finding an element."""
    parameters, lines = ["Index count", f"Numbers<{rank}> shape"], []
    for at, is_dense in enumerate(are_dense):
        parameters += [f"const float* x{at}", f"Numbers<{rank}> strides{at}"]
        lines.append(f"x{at}[{'i' if is_dense else f'offset_of(i, shape, strides{at})'}]")
    lines += [
        f"link_{op.name}({', '.join(f'v{n}' for n in operands)})"
        for op, operands in chain_links(names, code)
    ]
    body = [f"const float v{at} = {line};" for at, line in enumerate(lines)]
    body += [f"y{at}[i] = v{len(are_dense) + link};" for at, link in enumerate(results)]
    parameters += [f"float* y{at}" for at in range(len(results))]
    loop = "\n".join(["FOR_EACH(i, count) {", *body, "}"])
    return with_headers(
        f'#include "links.h"\nKERNEL chain({", ".join(parameters)}) {{\n{loop}\n}}\n'
    )


@kernel
def elementwise_chain(
    xp: Any, inputs: Sequence[Array], names: str, code: tuple[int, ...], results: tuple[int, ...]
) -> list[Array]:
    """Stand in for the op of this name."""
    shape = xp.broadcast_shapes(*(x.shape for x in inputs))
    spread = [xp.broadcast_to(x, shape or (1,)) for x in inputs]
    source = chain_source(
        tuple(x.flags.c_contiguous for x in spread),
        spread[0].ndim,
        names,
        tuple(code),
        tuple(results),
    )
    operands = [
        each for x in spread for each in (x, numbers(step // x.itemsize for step in x.strides))
    ]
    outputs, count = [xp.empty(shape, "float32") for _ in results], spread[0].size
    launch(source, "chain", count, count, numbers(spread[0].shape), *operands, *outputs)
    return outputs
