"""Counts a program's operators."""

from collections import Counter

from sampan.static import Program

__all__ = ["op_freq_statistic"]


def op_freq_statistic(program: Program) -> tuple[list[tuple[str, int]], list[tuple[str, int]]]:
    """Count each type, and each pair "first->second" of which one reads the other's result."""
    if not isinstance(program, Program):
        raise TypeError(f"op_freq_statistic: expected a Program, not {type(program).__name__}.")
    block, makers = program.global_block(), dict[str, str]()
    singles, pairs, state = Counter[str](), Counter[str](), {x.name for x in block.all_parameters()}
    for op in block.ops:
        pairs.update(f"{makers[name]}->{op.type}" for name in op.input_arg_names if name in makers)
        if results := set(op.output_arg_names) - state:
            singles[op.type] += 1
            makers.update(dict.fromkeys(results, op.type))
    return singles.most_common(), pairs.most_common()
