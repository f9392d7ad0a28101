"""Every row of the sample tables gives the same after it is saved and loaded, in both formats."""

import warnings

import pytest
from program_checks import program_rows
from sampling import assert_close, each_row, load_table

from sampan import static
from sampan.core import to_tensor
from sampan.core.dispatch.op import registered_ops
from sampan.inference import model_io, saved_model
from sampan.inference.convert.exporter import EXPORTS
from sampan.inference.convert.ops import declare_ops
from sampan.static.feed import without_offsets
from sampan.static.ir.assertions import tokens_for
from sampan.static.runtime.runner import Runner

TABLE = load_table("op_samples") | {
    f"nn-{name}": row for name, row in load_table("functional_samples").items()
}
# A model holds no optimizer or training mode, and what is random cannot be compared.
ROWS = {
    name: row
    for name, row in program_rows(TABLE).items()
    if not hasattr(row.reference, "cdf")
    and not row.kwargs.get("training")
    and not name.startswith(("fused.optimizer", "nn.dropout", "nn-dropout"))
}


# A model cannot hold the edits that these make.
PARTLY_SAVED = {"limited", "updated"}
# Nor the inner steps of NMS, which is saved whole, nor the samplers of a detector's training.
PARTLY_SAVED |= {"greedy_nms", "nms_decay", "anchor_targets", "mask_targets", "proposal_targets"}


@pytest.mark.parametrize("as_pir", [True, False], ids=["json", "pdmodel"])
@each_row(ROWS)
def test_round_trip(sample, as_pir):
    dtype, program = sample.dtypes[0], static.Program()
    arrays = [array for _, array in sample.arrays(dtype)]
    expected = sample.call(sample.function, map(to_tensor, arrays))
    static.enable_static()
    try:
        with static.program_guard(program, static.Program()), warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Paddle has no ops")
            feeds = [static.data(f"x{at}", x.shape, x.dtype) for at, x in enumerate(arrays)]
            results = [static.Variable.clone(x) for x in sample.call(sample.function, feeds)]
            serialized = model_io.serialize(program, feeds, results, as_pir)
    except ValueError as error:
        if sample.name not in PARTLY_SAVED or "cannot be saved" not in str(error):
            raise
        return
    finally:
        static.disable_static()
    model = saved_model.SavedModel(saved_model.parse(serialized.program), serialized.constants)
    runner = Runner(model.graph(model.program.inputs, True))
    inputs = [*map(to_tensor, arrays), *tokens_for(runner.graph)]
    actual = dict(zip(runner.graph.outputs, runner(inputs), strict=True))
    for value, wanted in zip(without_offsets(runner.graph.outputs), expected, strict=True):
        assert actual[value].dtype is wanted.dtype
        precision = wanted.dtype.label.replace("float64", "float32").replace("128", "64")
        assert_close(actual[value], wanted, precision, 4 * sample.slack)


def test_each_export_is_of_an_op_that_exists():
    # These two are defined with tracing and with printing.
    declare_ops()
    assert EXPORTS.keys() - registered_ops().keys() <= {"refill"}
