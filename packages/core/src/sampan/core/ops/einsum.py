"""`einsum` and `tensordot`, as transposes, sums and matrix products."""

from __future__ import annotations

import collections
import itertools
import math
import re
from typing import Any

from sampan.core.arguments import as_axes, require_tensors
from sampan.core.dispatch.shape_inference import UNKNOWN
from sampan.core.ops.copy import unaliased
from sampan.core.ops.creation import diagonal
from sampan.core.ops.matmul import matmul
from sampan.core.ops.sizes import fixed_size, size_of
from sampan.core.symbolic import is_known
from sampan.core.tensor import Tensor, method

__all__ = ["einsum", "tensordot"]

# A tensor with a label for each axis: a letter, or a digit for each axis that "..." stands for.
_Term = tuple[Tensor, str]
# What an unknown size counts as, in choosing the order of contractions.
_TYPICAL_SIZE = 64
_LABELS = re.compile(r"[A-Za-z]*(\.\.\.)?[A-Za-z]*")


def _parse(equation: str, operands: tuple[Tensor, ...]) -> tuple[list[str], str]:
    left, arrow, right = equation.replace(" ", "").partition("->")
    given = left.split(",")
    if len(given) != len(operands) or not all(map(_LABELS.fullmatch, [*given, right])):
        raise ValueError(f"einsum: {equation!r} is not an equation for {len(operands)} operands.")
    inputs, dots = [], ""
    for labels, x in zip(given, operands, strict=True):
        unlabeled = x.ndim - len(labels.replace("...", ""))
        if unlabeled < 0 or (unlabeled and "..." not in labels):
            raise ValueError(f"einsum: the labels {labels!r} do not fit the shape {x.shape}.")
        own = "9876543210"[10 - unlabeled :]
        inputs.append(labels.replace("...", own))
        dots = max(dots, own, key=len)
    counts = collections.Counter("".join(inputs))
    single = sorted(label for label, count in counts.items() if count == 1 and label.isalpha())
    output = right.replace("...", dots) if arrow else dots + "".join(single)
    if len(set(output)) < len(output) or not set(output) <= set(counts):
        raise ValueError(f"einsum: each label after -> in {equation!r} must be an input's, once.")
    return inputs, output


def _sum_out(x: Tensor, labels: str, needed: str) -> _Term:
    """Take the diagonal of repeated labels, and sum over those that are not needed."""
    while repeated := next((label for label in labels if labels.count(label) > 1), ""):
        first = labels.index(repeated)
        x = diagonal(x, 0, first, labels.index(repeated, first + 1))
        labels = labels.replace(repeated, "", 2) + repeated
    if axes := [at for at, label in enumerate(labels) if label not in needed]:
        x = x.sum(axes).astype(x.dtype)
    return x, "".join(label for label in labels if label in needed)


def _as_matrices(x: Tensor, labels: str, batch: str, rows: str, columns: str) -> Tensor:
    x = x.transpose([labels.index(label) for label in batch + rows + columns])
    for at, group in ((len(batch), rows), (len(batch) + 1, columns)):
        x = x.flatten(at, at + len(group) - 1) if group else x.unsqueeze(at)
    return x


def _broadcast_contracted(x: Tensor, x_axis: int, y: Tensor, y_axis: int) -> tuple[Tensor, Tensor]:
    """Broadcast two axes that a product sums over, if only a run can tell whether one is 1."""
    sizes = x._dims[x_axis], y._dims[y_axis]
    if sizes[0] == sizes[1] or 1 in (fixed_size(x, x_axis), fixed_size(y, y_axis)):
        return x, y
    a, b = size_of(x, x_axis), size_of(y, y_axis)
    x_is_wide, y_is_wide = (is_known(size) and size != 1 for size in sizes)
    both = a if x_is_wide else b if y_is_wide else a + (a == 1) * (b - 1)

    def widened(z: Tensor, axis: int) -> Tensor:
        return z.expand([both if at == axis else -1 for at in range(z.ndim)])

    return x if x_is_wide else widened(x, x_axis), y if y_is_wide else widened(y, y_axis)


def _contract(left: _Term, right: _Term, needed: str) -> _Term:
    (x, xs), (y, ys) = left, right
    for label in (c for c in xs if c in ys and c not in needed):
        x, y = _broadcast_contracted(x, xs.index(label), y, ys.index(label))
    # A size of 1 broadcasts, so the sum over such a label involves only the other side.
    sizes = {c: (x._shape[xs.index(c)], y._shape[ys.index(c)]) for c in xs if c in ys}
    inner = "".join(c for c, (a, b) in sizes.items() if c not in needed and (a == 1) == (b == 1))
    (x, xs), (y, ys) = _sum_out(x, xs, needed + inner), _sum_out(y, ys, needed + inner)
    batch = "".join(label for label in sizes if label in needed)
    rows, columns = ("".join(c for c in labels if c not in sizes) for labels in (xs, ys))
    z = matmul(_as_matrices(x, xs, batch, rows, inner), _as_matrices(y, ys, batch, inner, columns))
    if (len(rows), len(columns)) != (1, 1):
        shape = [size_of(z, at) for at in range(len(batch))]
        shape += [size_of(x, xs.index(c)) for c in rows] + [
            size_of(y, ys.index(c)) for c in columns
        ]
        z = z.reshape(shape)
    return z, batch + rows + columns


def _labels_of(terms: list[_Term], *left_out: int) -> str:
    return "".join(labels for at, (_, labels) in enumerate(terms) if at not in left_out)


def _cheapest_pair(terms: list[_Term], output: str, sizes: dict[str, int]) -> tuple[int, int]:
    """Choose greedily, by the multiplications of a contraction and the size of its result."""

    def cost(pair: tuple[int, int]) -> int:
        labels, needed = {*terms[pair[0]][1], *terms[pair[1]][1]}, output + _labels_of(terms, *pair)
        every = {label: sizes.get(label, 1) for label in labels}
        return math.prod(every.values()) + math.prod(every[c] for c in labels if c in needed)

    pairs = list(itertools.combinations(range(len(terms)), 2))
    return min(pairs, key=cost) if len(pairs) > 1 else pairs[0]


def einsum(equation: str, *operands: Tensor) -> Tensor:
    """Multiply the operands, the cheapest pair first, and sum over labels that the result lacks.

    Args:
        equation: A letter for each axis of each operand, and after "->" those of the result.
        *operands: The tensors.

    >>> paddle.einsum("bij,bkj->bik", paddle.ones([5, 2, 3]), paddle.ones([5, 4, 3])).shape
    [5, 2, 4]
    """
    if len(operands) == 1 and isinstance(operands[0], (list, tuple)):
        operands = tuple(operands[0])
    require_tensors("einsum", **{f"operand {at}": x for at, x in enumerate(operands)})
    inputs, output = _parse(equation, operands)
    sizes: dict[str, int] = {}
    for labels, x in zip(inputs, operands, strict=True):
        for label, size in zip(labels, x._shape, strict=True):
            if size not in (1, UNKNOWN) and sizes.setdefault(label, size) != size:
                raise ValueError(
                    f"einsum: in {equation!r}, {label if label.isalpha() else '...'} stands for "
                    f"the sizes {sizes[label]} and {size}."
                )
    terms = list(zip(operands, inputs, strict=True))
    terms = [_sum_out(*term, output + _labels_of(terms, at)) for at, term in enumerate(terms)]
    unknown = [
        c for x, labels in terms for c, n in zip(labels, x._shape, strict=True) if n == UNKNOWN
    ]
    sizes = dict.fromkeys(unknown, _TYPICAL_SIZE) | sizes
    while len(terms) > 1:
        first, second = _cheapest_pair(terms, output, sizes)
        needed = output + _labels_of(terms, first, second)
        terms[first] = _contract(terms[first], terms.pop(second), needed)
    (term,) = terms
    result = term[0].transpose([term[1].index(label) for label in output])
    return result if inputs == [output] else unaliased(result, operands[0])


@method
def tensordot(x: Tensor, y: Tensor, axes: Any = 2, name: str | None = None) -> Tensor:
    """Sum products over axes: that many at the joint, the same list in both, or a list for each."""
    axes = axes.tolist() if isinstance(axes, Tensor) else axes
    if isinstance(axes, int):
        if not 0 <= axes <= min(x.ndim, y.ndim):
            raise ValueError(f"tensordot: axes is {axes}, but the shapes are {x.shape}, {y.shape}.")
        axes = [range(x.ndim - axes, x.ndim), range(axes)]
    elif not axes or isinstance(axes[0], int):
        axes = [axes]
    # The shorter list borrows the rest of the longer.
    first, second = list(axes[0]), list(axes[1 % len(axes)])
    own = as_axes("tensordot", first + second[len(first) :], x.ndim, "axes")
    other = as_axes("tensordot", second + first[len(second) :], y.ndim, "axes")
    from string import ascii_letters  # The module compiles patterns, which would slow the import.

    left, right = ascii_letters[: x.ndim], list(ascii_letters[x.ndim :][: y.ndim])
    for a, b in zip(own, other, strict=True):
        right[b] = left[a]
    kept = [letter for letter in [*left, *right] if (letter in left) != (letter in right)]
    return einsum(f"{left},{''.join(right)}->{''.join(kept)}", x, y)
