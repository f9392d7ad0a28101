"""Whole models: their files, opsets, state, sequences and refusals."""

import contextlib
import shutil
import sys

import numpy as np
import onnx
import pytest
from model_files import SAVED, assert_same, inputs_of, predict, save
from onnx_checks import assert_agrees, export, op_types, record, run, session_of, specs_of

from sampan import io
from sampan.core import DType, linalg, ops, to_tensor
from sampan.core.dispatch.shape_inference import Spec
from sampan.core.ops.assertions import checked
from sampan.core.ops.copy import overwrite
from sampan.inference.onnx import convert_model, export_graph, save_graph, writer
from sampan.nn import functional as F
from sampan.nn.ops.segment import sequence_lengths, sequence_offsets
from sampan.static import Variable
from sampan.static.ir.assertions import TOKEN, check
from sampan.static.ir.graph import Value

X = np.linspace(-1, 2, 24, dtype="float32").reshape(2, 3, 4)


@pytest.mark.parametrize(
    "path", sorted(SAVED.glob("*/*.expected")), ids=lambda p: f"{p.parent.name}-{p.stem}"
)
def test_a_saved_model_gives_what_it_gave(path, tmp_path):
    convert_model(path.with_suffix(""), tmp_path / "m.onnx")
    session = session_of(tmp_path / "m.onnx", optimizes=True)
    results = [y for x in inputs_of(path.stem) for y in run(session, x)]
    assert_same(results, io.load(path, return_numpy=True))


def test_a_model_whose_files_have_their_own_names(tmp_path):
    for old, new in [("cnn.pdmodel", "model"), ("cnn.pdiparams", "params")]:
        shutil.copy(SAVED / "0.1-pdmodel" / old, tmp_path / new)
    convert_model(tmp_path / "model", tmp_path / "m.onnx", params=tmp_path / "params")
    x = inputs_of("cnn")[0]
    assert_same(run(session_of(tmp_path / "m.onnx"), x), predict(SAVED / "0.1-pdmodel/cnn", x))


def test_every_op_that_is_refused_is_listed_and_nothing_is_written(tmp_path):
    def function(x):
        linalg.qr(x)  # No output needs it.
        return [linalg.cholesky(x.lgamma()) + 1, x.erfinv()]

    (path := tmp_path / "m.onnx").write_bytes(b"old")
    with pytest.raises(NotImplementedError, match=r"ONNX: cholesky; erfinv; lgamma\.$"):
        save_graph(path, *record(function, specs_of([X[:, :, :3]])))
    assert [each.read_bytes() for each in tmp_path.iterdir()] == [b"old"]


def test_an_op_on_constants_needs_no_export():
    table = to_tensor(X[0] + 2)
    assert op_types(assert_agrees(lambda x: [x * table.lgamma()], [X])) == {"Mul", "Identity"}


def test_a_missing_package_names_the_extra(monkeypatch, tmp_path):
    monkeypatch.setitem(sys.modules, "onnx", None)
    with pytest.raises(ImportError, match="`onnx` extra"):
        convert_model(SAVED / "0.1-json/cnn", tmp_path / "m.onnx")


@pytest.mark.parametrize(
    ("function", "asked", "given", "standard"),
    [
        (lambda x: F.layer_norm(x, 4), None, 17, "LayerNormalization"),
        (lambda x: F.layer_norm(x, 4), 11, 11, "ReduceMean"),
        (F.hardswish, 14, 14, "HardSwish"),
        (F.gelu, 20, 20, "Gelu"),
        (F.relu, 9, 11, "Relu"),
        (lambda x: x.astype("int32") & 1, 13, 18, "BitwiseAnd"),
    ],
)
def test_the_opset_is_raised_only_as_far_as_it_must_be(function, asked, given, standard):
    warns = pytest.warns(UserWarning, match=f"opset {given}, not {asked}")
    with contextlib.nullcontext() if asked in (None, given) else warns:
        model = assert_agrees(lambda x: [function(x)], [X], opset=asked, specs=specs_of([X]))
    assert model.opset_import[0].version == given
    assert standard in op_types(model)


@pytest.mark.parametrize("opset", [0, 99, "13", 13.5])
def test_a_bad_opset_is_refused(opset):
    with pytest.raises(ValueError, match="must be from 11 to"):
        export(lambda x: [x], specs_of([X]), opset)


def test_unknown_sizes_have_names_that_the_outputs_share():
    model = export(lambda x: [x.sum(1), x, x], [Spec([-1, -1, 4], DType.FLOAT32)])
    shapes = [each.shape for each in session_of(model).get_outputs()]
    assert shapes == [["x0_dim0", 4], *[["x0_dim0", "x0_dim1", 4]] * 2]


def test_weights_that_are_too_large_go_beside_the_model(monkeypatch, tmp_path):
    monkeypatch.setattr(writer, "_MAX_INLINE_BYTES", 1000)
    weights = [to_tensor(np.random.default_rng(n).random((4, 300), "float32")) for n in (0, 1)]
    save(tmp_path / "m", lambda x: x @ weights[0] - x @ weights[1], X)
    convert_model(tmp_path / "m", path := tmp_path / "out" / "m.onnx")
    assert path.stat().st_size < 1000 < (tmp_path / "out" / "m.onnx.data").stat().st_size
    assert_same(run(session_of(path), X), predict(tmp_path / "m", X))


@pytest.mark.parametrize("dtype", ["float16", "bfloat16", "int16", "uint8", "bool"])
def test_narrow_dtypes_compute_as_in_sampan(dtype):
    def function(x):
        y = x.astype(dtype)
        z = ops.where(x > 1, y * y + y, y).tile([2, 1, 1])
        return [z.max(1).astype("float32"), z.argmax(1)]

    assert_agrees(function, [abs(X * 4).round()])


@pytest.mark.parametrize("is_read_first", [False, True])
def test_state_may_be_written_unless_the_next_run_reads_it(is_read_first):
    state = Value("total", Spec([], DType.FLOAT32), persistable=True)

    def function(x):
        overwrite(Variable(state), x.sum() + Variable(state) if is_read_first else x.sum())
        return [x + Variable(state)]

    inputs, _, code, outputs = record(function, specs_of([X]))
    refusal = pytest.raises(NotImplementedError, match="the writes to total")
    with refusal if is_read_first else contextlib.nullcontext():
        model = export_graph(inputs, {state: to_tensor(1.0)}, code, outputs).model()
        assert_same(run(session_of(model), X), [X + X.sum()])


def asserted(x):
    check(Variable(Value(TOKEN, Spec([], DType.INT64), persistable=True)), x.min() < 0, OSError())
    return [x + 1]


@pytest.mark.parametrize("function", [asserted, lambda x: [checked(x, x >= 0, "{}") + 1]])
def test_a_check_that_fails_stops_the_run(function):
    session = session_of(export(function, specs_of([X])), optimizes=True)
    assert_same(run(session, abs(X)), [abs(X) + 1])
    with pytest.raises(Exception, match="out of data bounds"):
        run(session, X)


def test_an_output_is_squeezed_as_far_as_its_sizes_allow():
    assert_agrees(lambda x: [x.squeeze()], [X], [X[:1]], [X[:1, :1]])


def test_offsets_become_inputs_and_outputs_where_they_matter():
    def function(x, offsets):
        y = x * 2
        y._value.lod = (sequence_offsets(sequence_lengths(offsets)[::-1])._value,)
        return [y]

    offsets = np.array([0, 2, 2])
    (x, level), state, code, outputs = record(function, specs_of([X, offsets]))
    x[1].lod = (level[1],)
    session = session_of(export_graph([x], state, code, outputs).model())
    assert [each.name for each in session.get_inputs()] == ["x0", "x0@LOD0"]
    assert_same(session.run(["y0", "y0@LOD0"], {"x0": X, "x0@LOD0": offsets}), [X * 2, [0, 0, 2]])


def test_equal_models_give_equal_files(tmp_path):
    for name in "ab":
        convert_model(SAVED / "0.1-json/control_flow", tmp_path / name)
    assert (tmp_path / "a").read_bytes() == (tmp_path / "b").read_bytes()
    assert onnx.load(tmp_path / "a").producer_name == "sampan"
