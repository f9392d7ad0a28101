"""Every row of the sample tables gives the same on ONNX Runtime, or is refused by name."""

import itertools
import os
import random
import re
import warnings

import numpy as np
import pytest
from onnx_checks import record, run, session_of, specs_of
from program_checks import program_rows
from sampling import assert_close, load_table
from size_checks import NEED_SIZES, ORDINARY, RAISE_WHEN_RUN, REFUSALS, size_rows

from sampan.core import to_tensor
from sampan.core.dispatch.op import registered_ops
from sampan.inference.onnx import export_graph
from sampan.inference.onnx.exporter import EXPORTS

TABLE = load_table("op_samples") | {
    f"nn-{name}": row for name, row in load_table("functional_samples").items()
}
# A model holds no optimizer or training mode, and what is random cannot be compared.
ROWS = {
    name: row
    for name, row in size_rows(program_rows(TABLE)).items()
    if not hasattr(row.reference, "cdf")
    and not row.kwargs.get("training")
    and not name.startswith(("fused.optimizer", "nn.dropout", "nn-dropout"))
    and row.dtypes[0] != "bfloat16"  # ONNX Runtime has no array to return it in.
}
# How many other sizes a row runs at.
TRIES = int(os.environ.get("SIZE_TRIES", "1"))

# The primitives without an export. docs/deployment.md names their families.
NOT_EXPORTED = {
    *("cholesky", "eigh", "lu", "matrix_exp", "permutation", "pinv", "qr", "singular_values"),
    *("slogdet", "svd", "bessel", "erfinv", "exponent", "gcd", "incomplete_gamma", "lgamma"),
    *("nextafter", "svdvals", "polygamma", "imag", "reinterpret"),
    *("greedy_nms", "nms_decay", "psroi_pool", "roi_argmax"),
    # These serve training and its metrics.
    *("anchor_targets", "bipartite_match", "chunk_eval", "crf_forward", "crf_tags", "ctc_loss"),
    *("edit_distance", "limit_row_norms", "mask_targets", "occurrences", "overwrite_rows"),
    *("place_class", "proposal_targets", "transducer_paths", "update_running_statistics"),
}
# ONNX leaves these to the runtime where an input is NaN or has no elements.
UNDEFINED = {"max", "min", "mean", "sign", "max_pool", "argmax_pool"}


def is_expected(refusal, unknown):
    name, inner, reason = re.fullmatch(r"(\w+),?(?: \(through (\w+)\))? ?(.*)", refusal).groups()
    if re.search(r"complex|float8|auxiliary|an eta", reason) or (unknown and "size" in reason):
        return True
    return (inner or name) in NOT_EXPORTED


def other_sizes(arrays, name):
    """Yield the arrays with all the axes of one size changed, and so still fitting each other."""
    sizes = sorted({size for x in arrays for size in x.shape if size})
    changes = [(old, new) for old in sizes for new in {1, old + 1, 2 * old} - {old}]
    for old, new in random.Random(name).sample(changes, len(changes)):
        taken = [[np.arange(new if n == old else n) % (n or 1) for n in x.shape] for x in arrays]
        yield [x[np.ix_(*at)] if at else x for x, at in zip(arrays, taken, strict=True)]


def check(name, dtype, unknown, opset):
    sample = ROWS[name]
    arrays = [array for _, array in sample.arrays(dtype)]
    if sample.name == "atan2" and arrays[0].dtype.kind == "i":
        return  # ONNX Runtime has no Atan in float64.

    def function(*tensors):
        return sample.call(sample.function, tensors)

    specs = specs_of(arrays, unknown)
    for at in sample.sized:
        specs[at] = specs_of(arrays)[at]
    try:
        graph = record(function, specs)
    except REFUSALS:
        if unknown and sample.name in NEED_SIZES:
            return
        raise
    try:
        session = session_of(export_graph(*graph, opset).model())
    except NotImplementedError as error:
        refusals = str(error).partition(": ")[2].rstrip(".").split("; ")
        assert all(is_expected(each, unknown) for each in refusals), (  # noqa: PT017
            f"{error} Give the op an export, or add it to NOT_EXPORTED."
        )
        return

    def results(feeds):
        for feed in feeds:
            try:
                yield feed, function(*map(to_tensor, feed))
            except ORDINARY:
                continue

    is_fixed = sample.sized or sample.name in ("searchsorted", "bucketize")
    others = other_sizes(arrays, name) if unknown and not is_fixed else []
    for feed, expected in itertools.islice(results([arrays, *others]), 1 + TRIES):
        if sample.name in UNDEFINED and not (feed[0].size and np.isfinite(feed[0]).all()):
            continue
        # Runtimes normalize in plain float32, which loses a small spread around a huge mean.
        if sample.name.endswith("_norm") and feed[0].size and feed[0].min() > 1000:
            continue
        for actual, wanted in zip(run(session, *feed), expected, strict=True):
            assert unknown or actual.dtype == wanted.numpy().dtype
            precision = wanted.dtype.label.replace("float64", "float32")
            label = f"at {[x.shape for x in feed]}"
            assert_close(actual, wanted, precision, 4 * sample.slack, label)


@pytest.mark.parametrize("name", ROWS)
def test_row(name):
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The model has opset")
        rng, (first, *others) = random.Random(name), ROWS[name].dtypes
        check(name, first, False, rng.choice([11, 13, 18, 21]))
        if narrow := [dtype for dtype in others if dtype in ("float16", "int64", "int8", "bool")]:
            check(name, rng.choice(narrow), False, None)
        if ROWS[name].name not in RAISE_WHEN_RUN - {"lambda"}:
            check(name, first, True, None)


def test_each_export_is_of_an_op_that_exists():
    unloaded = {"refill"}  # It is defined with tracing.
    assert EXPORTS.keys() - registered_ops().keys() <= unloaded
