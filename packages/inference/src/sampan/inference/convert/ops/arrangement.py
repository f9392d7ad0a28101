"""Ops that move, pick and replace elements."""

from __future__ import annotations

import functools
from collections.abc import Sequence

from sampan.core import Tensor, ops
from sampan.core.ops.pad import pad_axes
from sampan.core.ops.shape import size_of
from sampan.inference.convert.schema import define
from sampan.nn.functional import vision
from sampan.nn.functional.padding import pad

define("assign=assign|memcpy|memcpy_d2h|memcpy_h2d(x)", lambda x: x)
define("print(x/In)", lambda x: x)
define("shape(input)", lambda x: ops.shape(x).astype("int32"))
define("shape64(input)", ops.shape)
define("numel=size(x/Input)", ops.numel)
define("is_empty(x)", ops.is_empty)
define("reshape=reshape2|reshape(x shape|Shape|ShapeTensor*:LI) Out XShape-", ops.reshape)
define("transpose=transpose2|transpose(x; perm/axis:I) Out XShape-", ops.transpose)
define(
    "unsqueeze=unsqueeze2|unsqueeze(x axis/axes|AxesTensor|AxesTensorList*:LI) Out XShape-",
    ops.unsqueeze,
)
define("flatten=flatten_contiguous_range(x; start_axis:i=1 stop_axis:i=1) Out XShape-", ops.flatten)
define(
    "flatten2=flatten2|flatten(x; axis:i=1)",
    lambda x, at: x.unsqueeze([0, -1]).flatten(at + 1).flatten(0, at),
)
define("concat(x* axis|AxisTensor:i=0)", lambda x, axis: ops.concat(_of_one_rank(x), axis))
define("stack(x*; axis:i=0) Y", lambda x, axis: ops.stack(_of_one_rank(x), axis))
define(
    "split(x sections|SectionsTensorList*:LI axis|AxisTensor:i=0; num:-i=0) Out*",
    lambda x, sections, axis, num: ops.split(x, num or sections, axis),
)
define("split_with_num=split(x axis:i=0; num:i) Out*", lambda x, axis, n: ops.split(x, n, axis))
define("unstack(x; axis:i=0 num:i) Y*", ops.unstack)
define("unbind(input/X; axis:i=0) Out*", ops.unbind)
define("flip(x; axis:I)", ops.flip)
define("reverse(x axis:LI)", ops.flip)
define(
    "roll(x shifts|ShiftsTensor:L; axis:L=[])", lambda x, by, axes: ops.roll(x, by, axes or None)
)
define("tile(x repeat_times|RepeatTimes|repeat_times_tensor*:LI)", ops.tile)
define("legacy_expand=expand(x expand_times|ExpandTimes|expand_times_tensor*:LI)", ops.tile)
define("expand=expand_v2(x shape|Shape|expand_shapes_tensor*:LI)", ops.expand)
define(
    "expand_as=expand_as_v2(x y; target_shape:LI)",
    lambda x, y, shape: ops.expand(x, shape) if y is None else ops.expand_as(x, y),
)
define(
    "legacy_expand_as=expand_as(x y/target_tensor)",
    lambda x, y: ops.tile(x, [size_of(y, at) // size_of(x, at) for at in range(x.ndim)]),
)
define("broadcast_tensors(input/X*) Out*", ops.broadcast_tensors)
define("meshgrid(inputs/X*) Out*", lambda lines: list(ops.meshgrid(*lines)))
define(
    "repeat_interleave(x counts/RepeatsTensor; repeats/Repeats:i axis/dim:i=0 _output_size:l-=-1)",
    lambda x, counts, count, axis: ops.repeat_interleave(
        x, count if counts is None else counts, axis
    ),
)
define("repeat_interleave_with_tensor_index(x repeats; axis:i=0)", ops.repeat_interleave)
for _name in ("tril", "triu"):
    define(
        f"{_name}=tril_triu(x; diagonal:i=0 lower:-b={_name == 'tril'})",
        lambda x, diagonal, lower: (ops.tril if lower else ops.triu)(x, diagonal),
    )
define("diag=diag_v2(x; offset:i=0 padding_value:f=0.0)", ops.diag)
define("diag_embed(input; offset:i=0 dim1:i=-2 dim2:i=-1)", ops.diag_embed)
define(
    "fill_diagonal_tensor(x y; offset:l=0 dim1:i=0 dim2:i=1)",
    lambda x, y, *where: ops.diagonal_scatter(x, y.flatten() if x.ndim == 2 else y, *where),
)
define("shard_index(input/X; index_num:i nshards:i shard_id:i ignore_value:i=-1)", ops.shard_index)
define("diagonal(x/Input; offset:i=0 axis1:i=0 axis2:i=1)", ops.diagonal)


def _of_one_rank(tensors: Sequence[Tensor]) -> Sequence[Tensor]:
    """Paddle 2 mixes 0-D tensors with those of shape [1]."""
    is_mixed = {x.ndim for x in tensors} == {0, 1}
    return [x.reshape([1]) if is_mixed and not x.ndim else x for x in tensors]


define("squeeze=squeeze2|squeeze(x axis/axes:LI) Out XShape-", ops.squeeze)


define("gather(x index axis|Axis:i=0)", ops.gather)
define("gather_nd(x index)", ops.gather_nd)
define("index_select(x index; axis/dim:i=0)", ops.index_select)
define("index_sample(x index)", ops.index_sample)
define("masked_select(x mask) Y", ops.masked_select)
define("masked_fill(x/x mask/mask value/value) out", ops.masked_fill)
define(
    "take_along_axis(arr/Input indices/Index; axis/Axis:i) Result",
    functools.partial(ops.take_along_axis, broadcast=False),
)
define(
    "put_along_axis(arr/Input indices/Index values/Value; axis/Axis:i reduce/Reduce:s='assign' "
    "include_self/Include_self:b=True) Result",
    functools.partial(ops.put_along_axis, broadcast=False),
)
define("scatter(x index/Ids updates; overwrite:b=True)", ops.scatter)
define("scatter_nd_add(x index updates)", ops.scatter_nd_add)
define("index_put(x/x indices/indices* value/value; accumulate:b=False) out", ops.index_put)
define(
    "index_add(x index add_value/AddValue; axis:i=0)",
    lambda x, i, v, at: ops.index_add(x, i, at, v),
)
define("multiplex(inputs/X* index/Ids)", ops.multiplex)

define(
    "pad(x pad_value:f=0.0; paddings:I)",
    lambda x, value, pads: pad_axes(x, list(zip(pads[::2], pads[1::2], strict=True)), value=value),
)
define(
    "pad3d(x paddings|Paddings:LI; mode:s='constant' pad_value/value:df=0.0 data_format:s='NCDHW')",
    pad,
)
define(
    "pad2d(x; paddings|Paddings:I mode:s='constant' pad_value:f=0.0 data_format:s='NCHW')",
    lambda x, pads, mode, *rest: pad(
        x, [*pads[2:], *pads[:2]], mode.replace("edge", "replicate"), *rest
    ),
)
define("pixel_shuffle(x; upscale_factor:i data_format:s='NCHW')", vision.pixel_shuffle)
define("pixel_unshuffle(x; downscale_factor:i data_format:s='NCHW')", vision.pixel_unshuffle)
define("channel_shuffle(x; groups:i data_format:s='NCHW')", vision.channel_shuffle)
define("shuffle_channel(x; group:i=1)", vision.channel_shuffle)
define(
    "temporal_shift(x; seg_num:i shift_ratio:f=0.25 data_format:s='NCHW')",
    lambda x, frames, ratio, layout: vision.temporal_shift(x, frames, ratio, None, layout),
)
define("unfold(x; kernel_sizes:I strides:I paddings:I dilations:I) Y", vision.unfold)
define("fold(x; output_sizes:I kernel_sizes:I strides:I paddings:I dilations:I) Y", vision.fold)
