"""A stored graph may call a gradient op with any tensors, and its kernel trusts the shapes."""

import pytest

from sampan.core import ops
from sampan.core.ops.concat_split import split_like_op
from sampan.core.ops.fused.elementwise import accumulate_map, sum_map_like
from sampan.core.ops.indexing import slice_grad_op
from sampan.core.ops.nn.embedding import embedding_grad_op
from sampan.core.ops.pad import pad_border_grad_op
from sampan.core.ops.reduction import divide_by_count_op, prod_grad_op
from sampan.core.ops.scan import cumprod_grad_op


def ones(*shape):
    return ops.ones(shape)


IDS = ops.zeros([4], "int64")


@pytest.mark.parametrize(
    ("op", "arguments", "message"),
    [
        (embedding_grad_op, [ones(3, 2), IDS, ones(5, 2), None], r"dy has shape \[3, 2\]"),
        (embedding_grad_op, [ones(4, 2), IDS, ones(5), None], "must have 2 dimensions"),
        (embedding_grad_op, [ones(4, 2), IDS, ones(5, 2), -9], "padding_idx is -9"),
        (slice_grad_op, [ones(9), ones(4), (1,), (3,), (1,)], r"the slice has shape \[2\]"),
        (slice_grad_op, [ones(2), ones(2, 4), (0,), (2,), (1,)], "a bound for each axis"),
        (prod_grad_op, [ones(2), ones(3, 4), ones(3), (1,), False], r"grad has shape \[2\]"),
        (prod_grad_op, [ones(3), ones(3), ones(3), (12,), False], r"axes is \[12\]"),
        (divide_by_count_op, [ones(3), ones(3), (12,), 0], r"axes is \[12\]"),
        (cumprod_grad_op, [ones(2), ones(3), ones(3), 0], "must have the same one"),
        (cumprod_grad_op, [ones(3), ones(3), ones(3), 1], "with an axis 1"),
        (split_like_op, [ones(3), [ones(2), ones(2)], 0], "joined along axis 0"),
        (pad_border_grad_op, [ones(4), ones(3), (1,), (1,), "reflect"], r"padded shape is \[5\]"),
        (pad_border_grad_op, [ones(3), ones(3), (-1,), (1,), "reflect"], "are not widths"),
        (accumulate_map, [ones(3), [ones(4)], "neg"], r"\[4\]"),
        (accumulate_map, [ones(3), [ones(3)], "multiply"], "does not take 1 tensors"),
        (sum_map_like, [[ones(3)], ones(2), "neg"], r"like has shape \[2\]"),
        (sum_map_like, [[ones(3)], ones(1), "nothing"], "an elementwise op"),
    ],
)
def test_misfits_are_refused(op, arguments, message):
    with pytest.raises(ValueError, match=message):
        op(*arguments)
