"""Every row of the sample tables is exported at one set of sizes, and run at others.

It gives what eager mode does, or for the few that need a size as a number it raises.
"""

import random
import warnings

import numpy as np
import pytest
from program_checks import building
from sampling import assert_close, each_row, load_table
from size_checks import ORDINARY, TRIES, size_rows

from sampan import jit, static
from sampan.core import to_tensor
from sampan.core.dispatch.shape_inference import UNKNOWN, Spec
from sampan.inference import model_io
from sampan.inference.saved_model import SavedModel, parse
from sampan.jit.save_load import serialize_layer
from sampan.static.feed import without_offsets
from sampan.static.ir.assertions import tokens_for
from sampan.static.runtime.runner import Runner

TABLE = load_table("op_samples") | {
    f"nn-{name}": row for name, row in load_table("functional_samples").items()
}
# A model holds no optimizer or training mode, and what is random cannot be compared.
UNSAVED = ("fused.optimizer", "nn.dropout", "nn-dropout")
UNSAVED += ("nn.embedding-limited", "nn.embedding-with_rows")
UNSAVED += tuple(f"nn-detection-{kind}_targets" for kind in ("anchor", "mask", "proposal"))
UNSAVED += ("nn-detection-greedy_nms", "nn-detection-nms_decay")
# Here a size decides the rank, which a graph keeps.
RANKED = {"full", "squeeze"}
ROWS = {
    name: row
    for name, row in size_rows(TABLE).items()
    if not (hasattr(row.reference, "cdf") or row.kwargs.get("training") or row.name in RANKED)
    and not name.startswith(UNSAVED)
}
# A size decides how many ops or results these have, or an attribute of Paddle's op.
NEED_NUMBERS = {
    *("adaptive_max_pool2d", "combinations", "conv2d_transpose", "convolution_transpose", "diff"),
    *("embedding", "fractional_max_pool2d", "fractional_max_pool3d", "gather_nd", "inner", "ormqr"),
    *("householder_product", "restored", "scaled_dot_product_attention", "unbind", "unstack"),
    "vander",
}
# These treat a size of 1, or an empty tensor, in another way.
SPECIAL_CASES = {"clip", "concat", "corrcoef", "prelu", "reduce_as", "sum_like", "summed_product"}


def traced(sample, arrays):
    call = jit.not_to_static(lambda xs: [y.clone() for y in sample.call(sample.function, xs)])
    specs = [static.InputSpec(x.shape, x.dtype) for x in arrays]
    return serialize_layer(lambda xs: call(xs), [specs], None, True)


def built(sample, arrays):
    with building() as program:
        feeds = [static.data(f"x{at}", x.shape, x.dtype) for at, x in enumerate(arrays)]
        results = [y.clone() for y in sample.call(sample.function, feeds)]
        return model_io.serialize(program, feeds, results, True), {}


def predicted(model, arrays):
    def widened(declared, x):
        sizes = [
            a if a == b else UNKNOWN for a, b in zip(declared.spec.shape, x.shape, strict=True)
        ]
        return declared._replace(spec=Spec(sizes, declared.spec.dtype))

    graph = model.graph(list(map(widened, model.program.inputs, arrays)), True)
    results = Runner(graph)([*map(to_tensor, arrays), *tokens_for(graph)])
    return list(
        map(dict(zip(graph.outputs, results, strict=True)).get, without_offsets(graph.outputs))
    )


def resized(arrays, axes, size):
    arrays = list(arrays)
    for at, axis in axes:
        arrays[at] = arrays[at].take(np.arange(size) % arrays[at].shape[axis], axis)
    return arrays


def trials(sample, rng):
    """Yield in a random order what to declare, what to feed, and the eager results for that."""
    arrays = [array for _, array in sample.arrays(sample.dtypes[0])]
    sizes = {(at, axis): n for at, x in enumerate(arrays) for axis, n in enumerate(x.shape) if n}
    alike = {tuple(key for key in sizes if sizes[key] == n) for n in sizes.values()}
    options = [
        (axes, declared, fed)
        for axes in sorted(alike | {(key,) for key in sizes})
        for n in [sizes[axes[0]]]
        for declared, fed in [(n, n + 1), (n, 2 * n), (n, n - 1), (1, n)]
        if 0 < fed != declared
    ]
    for axes, *pair in rng.sample(options, len(options)):
        declared, fed = (resized(arrays, axes, size) for size in pair)
        try:
            _, expected = (sample.call(sample.function, map(to_tensor, x)) for x in (declared, fed))
        except ORDINARY:
            continue
        yield declared, fed, expected


@each_row(ROWS)
def test_an_export_follows_the_sizes_or_raises(sample, request):
    rng = random.Random(request.node.name)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        for _, (declared, fed, expected) in zip(
            range(max(TRIES - 2, 1)), trials(sample, rng), strict=False
        ):
            serialized, state = rng.choice([traced, built])(sample, declared)
            model = SavedModel(parse(serialized.program), serialized.constants | state)
            label = f"from {[x.shape for x in declared]} to {[x.shape for x in fed]}"
            try:
                results = predicted(model, fed)
            except (ValueError, IndexError) as error:
                if sample.name not in NEED_NUMBERS | SPECIAL_CASES or "shape" not in str(error):
                    pytest.fail(f"{label}: {error}")
                continue
            for actual, wanted in zip(results, expected, strict=True):
                precision = wanted.dtype.label.replace("float64", "float32").replace("128", "64")
                assert_close(actual, wanted, precision, 10 * sample.slack, label)
