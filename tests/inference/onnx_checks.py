"""Exports functions to ONNX, and runs them on ONNX Runtime."""

import numpy as np
import onnx
import onnxruntime

from sampan.core import no_grad, to_tensor
from sampan.core.dispatch.modes import using_mode
from sampan.core.dispatch.shape_inference import UNKNOWN, Spec
from sampan.core.dtypes import as_dtype
from sampan.inference.onnx import export_graph
from sampan.static import Variable
from sampan.static.ir.builder import FreezingBuilder
from sampan.static.ir.graph import Value


def record(function, specs):
    """Return the arguments of `export_graph` for a function that gives a list of tensors."""
    builder, inputs = FreezingBuilder(), [Value(f"x{at}", spec) for at, spec in enumerate(specs)]
    with using_mode(builder), no_grad():
        results = function(*map(Variable, inputs))
        outputs = [builder.value_of(builder.ranks.as_output(y)) for y in results]
    named = [(f"y{at}", y) for at, y in enumerate(outputs)]
    return [(x.name, x) for x in inputs], {}, builder.instructions, named


def specs_of(arrays, unknown=False):
    return [Spec([UNKNOWN] * x.ndim if unknown else x.shape, as_dtype(x.dtype)) for x in arrays]


def export(function, specs, opset=None):
    return export_graph(*record(function, specs), opset).model()


def session_of(model, optimizes=False):
    """Load a ModelProto or a file, which must pass ONNX's strictest check."""
    onnx.checker.check_model(model, full_check=True)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    if not optimizes:
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    source = model.SerializeToString() if isinstance(model, onnx.ModelProto) else str(model)
    return onnxruntime.InferenceSession(source, options, providers=["CPUExecutionProvider"])


def run(session, *arrays):
    names = [each.name for each in session.get_inputs()]
    return session.run(None, dict(zip(names, map(np.asarray, arrays), strict=True)))


def op_types(model):
    return {node.op_type for node in model.graph.node}


def assert_agrees(function, *feeds, opset=None, specs=None):
    """Export with every size unknown, compare with eager mode on each feed, and return it."""
    model = export(function, specs or specs_of(feeds[0], True), opset)
    session = session_of(model, optimizes=True)
    for arrays in feeds:
        expected = [each.numpy() for each in function(*map(to_tensor, arrays))]
        for actual, wanted in zip(run(session, *arrays), expected, strict=True):
            assert (actual.shape, actual.dtype) == (wanted.shape, wanted.dtype)
            np.testing.assert_allclose(actual, wanted, 1e-4, 1e-5)
    return model
