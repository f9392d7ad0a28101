"""What programs of Paddle 2 use that Paddle 3 has moved or dropped."""

import os
import subprocess
import sys

import numpy as np
import pytest

import paddle
from paddle import base, incubate, nn, static
from paddle.amp import debugging
from paddle.nn import functional as F
from paddle.static.nn.control_flow import Assert

X = np.array([[1, 5, 2], [4, 0, 3]], "float32")


@pytest.fixture
def run():
    paddle.enable_static()
    main, startup, started = static.Program(), static.Program(), []

    def run(*fetches, **feed):
        if not started:
            started.append(static.Executor().run(startup))
        return static.Executor().run(main, feed, list(fetches))

    with static.program_guard(main, startup), static.scope_guard(static.Scope()):
        yield run
    paddle.disable_static()


def reloaded(folder, x, y):
    static.save_inference_model(str(folder / "m"), [x], [y])
    program, (name,), fetches = static.load_inference_model(str(folder / "m"))
    return static.Executor().run(program, {name: X}, fetches)[0]


@pytest.mark.parametrize(
    "name", ["argmax", "argmin", "sum", "max", "min", "mean", "prod", "cumsum"]
)
def test_an_axis_may_be_a_variable(run, name, tmp_path):
    x = static.data("x", [-1, 3])
    y = getattr(paddle, name)(x, paddle.assign(np.array([2])) - 1)
    np.testing.assert_allclose(run(y, x=X)[0], getattr(np, name)(X, 1), 1e-6)
    np.testing.assert_allclose(reloaded(tmp_path, x, y), getattr(np, name)(X, 1), 1e-6)


def test_an_axis_that_changes_is_an_error(run):
    axis = paddle.full([1], 0, "int64")
    goes_on, y = axis < 2, paddle.zeros([])
    with static.nn.control_flow.While(goes_on).block():
        paddle.assign(paddle.assign(X).sum(axis).max(), y)
        paddle.assign(paddle.increment(axis) < 2, goes_on)
    with pytest.raises(ValueError, match="must stay 0"):
        run(y)
    with pytest.raises(TypeError, match="not known until"):
        paddle.sum(paddle.assign(X), static.data("fed", [1], "int64"))


def test_a_pad_value_may_be_a_variable(run):
    y = F.pad(paddle.assign(X), [0, 1, 2, 0], value=static.data("value", [1]))
    wanted = np.pad(X, [(0, 1), (2, 0)], constant_values=7)
    np.testing.assert_array_equal(run(y, value=np.float32([7]))[0], wanted)


def test_assert_shows_its_data_only_when_it_fails(run, capsys):
    x = static.data("x", [1])
    Assert(x > 0, [x])
    run(x=np.float32([1]))
    assert not capsys.readouterr().out
    with pytest.raises(ValueError, match="is false"):
        run(x=np.float32([-3]))
    assert "-3" in capsys.readouterr().out


def test_static_pylayer_uses_its_backward(run):
    x = paddle.full([], -2.0)
    x.stop_gradient = False
    y = static.nn.static_pylayer(lambda x: 3 * x, [x], lambda dy: -5 * dy)
    static.append_backward(y)
    assert [each.item() for each in run(y, x.grad_name)] == [-6, -5]


def test_arrays_are_fetched_and_sizes_called(run):
    x = static.data("x", [-1, 3])
    array = paddle.tensor.array_write(x, paddle.zeros([1], "int64"))
    (first,), size, known = run(array, x.size(), paddle.assign(X).size(), x=X)
    assert (first.tolist(), size, known) == (X.tolist(), 6, 6)


def test_data_norm_gives_its_summary_the_batchs_own(run, tmp_path):
    x = static.data("x", [-1, 3])
    firsts = {"batch_size": 4, "batch_sum": 8, "batch_square": 16}
    y = static.nn.data_norm(x, param_attr=firsts, epsilon=0)
    got, *grads = run(y, *(grad for _, grad in static.append_backward(y.sum())), x=X)
    np.testing.assert_allclose(got, (X - 2) / 2)
    np.testing.assert_allclose(grads, [[2] * 3, X.sum(0), ((X - 2) ** 2).sum(0)])
    np.testing.assert_allclose(reloaded(tmp_path, x, y), got)


def test_cvm_takes_logs_and_passes_counts_back():
    x, counts = paddle.to_tensor(X, stop_gradient=False), paddle.full([2, 2], 9.0)
    y = static.nn.continuous_value_model(x, counts)
    y.sum().backward()
    np.testing.assert_allclose(y[0], [np.log(2), np.log(3), 2], 1e-6)
    assert x.grad.tolist() == [[9, 9, 1]] * 2


def weighed(x):
    weight = paddle.create_parameter([3], "float32", default_initializer=nn.initializer.Constant(0))
    return weight, (weight * x).sum()


def test_a_parameters_own_clip_applies(run):
    weight, loss = weighed(paddle.assign(X[0]))
    nn.clip.set_gradient_clip(nn.ClipGradByValue(2))
    paddle.optimizer.SGD(1.0).minimize(loss)
    assert run(weight)[0].tolist() == [-1, -2, -2]


def test_merged_gradients_step_once_in_k_runs(run):
    weight, loss = weighed(static.data("x", [3]))
    incubate.optimizer.GradientMergeOptimizer(paddle.optimizer.SGD(1.0), 2).minimize(loss)
    seen = [run(weight, x=row)[0] for row in [*X, *X]]
    np.testing.assert_array_equal(seen, np.outer([0, -1, -1, -2], X.mean(0)))


def test_a_started_loader_feeds_the_executor(run):
    x = static.data("x", [-1, 3])
    loader = paddle.io.DataLoader.from_generator([x], 2, iterable=False)
    loader.set_batch_generator(lambda: iter([[X]])).start()
    assert run(x.sum())[0] == X.sum()
    with pytest.raises(base.core.EOFException):
        run(x)
    loader.reset()


def model():
    start = paddle.ParamAttr(initializer=nn.initializer.Assign(X.T / 9))
    made = paddle.Model(nn.Sequential(nn.Linear(3, 2, start), nn.BatchNorm1D(2)))
    rate = paddle.optimizer.lr.StepDecay(0.1, 1, 0.9)
    optimizer = paddle.optimizer.Momentum(rate, parameters=made.parameters())
    made.prepare(optimizer, nn.CrossEntropyLoss(), paddle.metric.Accuracy())
    return made


class Rows(paddle.io.Dataset):
    def __len__(self):
        return 4

    def __getitem__(self, at):
        return X[at % 2] + at, np.array([at // 2])


def trained(made):
    made.fit(Rows(), Rows(), 4, 2, verbose=0, shuffle=False)
    return made.predict(Rows(), 4, stack_outputs=True, verbose=0)[0]


def test_model_trains_and_resumes_in_static_mode_as_in_dynamic_mode(run, tmp_path):
    with base.dygraph.guard():
        eager = model()
        first, second = trained(eager), trained(eager)
    with paddle.utils.unique_name.guard():
        np.testing.assert_allclose(trained(made := model()), first, 1e-4, 1e-5)
    made.save(str(tmp_path / "a"))
    made.save(str(tmp_path / "b"), training=False)
    with (
        static.program_guard(static.Program(), static.Program()),
        static.scope_guard(static.Scope()),
        paddle.utils.unique_name.guard(),
    ):
        (resumed := model()).load(str(tmp_path / "a"))
        np.testing.assert_allclose(trained(resumed), second, 1e-4, 1e-5)
    with base.dygraph.guard():
        exported = paddle.jit.load(str(tmp_path / "b"))
        np.testing.assert_allclose(exported(paddle.to_tensor(X[:1])), first[:1], 1e-4, 1e-5)


def test_tensors_count_as_variables_in_dynamic_mode():
    x, kinds = paddle.ones([1]), base.core.VarDesc.VarType
    assert isinstance(x, static.Variable)
    assert not isinstance(x, base.framework.Parameter)
    assert isinstance(nn.Linear(1, 1).weight, base.framework.Parameter)
    assert isinstance(x.dtype, kinds)
    assert x.type == kinds.LOD_TENSOR
    assert list(range(paddle.to_tensor(5) / 2)) == [0, 1]


def test_an_array_in_place_of_a_tensor_is_named():
    with pytest.raises(TypeError, match="kron: x must be a Tensor"):
        paddle.kron(X, paddle.ones([2]))


def test_uniform_follows_the_announced_version():
    code = (
        "import paddle; assert paddle.uniform([99]).min() < 0 > paddle.ones([99]).uniform_().min()"
    )
    environment = {**os.environ, "SAMPAN_PADDLE_VERSION": "2.6.2"}
    subprocess.run([sys.executable, "-c", code], check=True, env=environment)


def test_indices_are_columns_if_paddle_2_is_announced():
    code = """import paddle
x = paddle.eye(2)
for found in paddle.where(x > 0), paddle.nonzero(x, as_tuple=True), x.nonzero(True):
    assert [each.tolist() for each in found] == [[[0], [1]]] * 2
assert paddle.where(x > 0, x, 2.0).shape == x.nonzero().shape == [2, 2]
"""
    environment = {**os.environ, "SAMPAN_PADDLE_VERSION": "2.6.2"}
    subprocess.run([sys.executable, "-c", code], check=True, env=environment)


def test_jacobian_and_hessian_join_their_inputs():
    a, b = paddle.to_tensor([0.0, 1]), paddle.to_tensor([2.0, 3])
    assert incubate.autograd.Jacobian(paddle.multiply, [a, b])[:].tolist() == [
        [2, 0, 0, 0],
        [0, 3, 0, 1],
    ]
    hessian = incubate.autograd.Hessian(lambda x: (x**3).sum(1), paddle.to_tensor(X), True)
    np.testing.assert_allclose(hessian[:], [np.diag(6 * row) for row in X])


def test_forward_grad_in_a_program(run):
    x = static.data("x", [2, 3])
    x.stop_gradient = False
    np.testing.assert_allclose(
        run(incubate.autograd.forward_grad((x * x).sum(1), x), x=X)[0], 2 * X.sum(1)
    )


@pytest.mark.parametrize("name", ["minimize_bfgs", "minimize_lbfgs"])
def test_quasi_newton_finds_rosenbrocks_minimum(name):
    minimize = getattr(incubate.optimizer.functional, name)
    start = paddle.to_tensor([-1.2, 1.0])
    found = minimize(
        lambda x: (1 - x[0]) ** 2 + 100 * (x[1] - x[0] ** 2) ** 2, start, dtype="float64"
    )
    assert found[0]
    np.testing.assert_allclose(found[2], [1, 1], 1e-5)


def test_class_center_sample_keeps_the_labels_classes_first():
    positions, classes = F.class_center_sample(paddle.to_tensor([11, 5, 11]), 20, 6)
    assert (positions.tolist(), classes[:2].tolist()) == ([1, 0, 1], [5, 11])
    assert len(set(classes.tolist())) == 6


def test_sparse_attention_is_masked_attention():
    x = paddle.to_tensor(X / 4)[None, None]
    got = F.sparse_attention(
        x, x, x, paddle.to_tensor([[[0, 1, 3]]]), paddle.to_tensor([[[0, 0, 1]]])
    )
    swapped = x.transpose([0, 2, 1, 3])
    wanted = F.scaled_dot_product_attention(swapped, swapped, swapped, is_causal=True)
    np.testing.assert_allclose(got[0, 0], wanted[0, :, 0], 1e-5)


def test_debugging_finds_nan_and_counts_ops(capsys):
    x = paddle.to_tensor([0, 1, 2, np.nan])
    counts, values = debugging.check_numerics(x, "op", "x", debugging.DebugMode.CHECK_ALL)
    assert (counts.tolist(), values[:2].tolist()) == ([1, 0, 1], [2, 0])
    with pytest.raises(RuntimeError, match="an input has 1 NaN"):
        debugging.check_layer_numerics(lambda self, x: x)(None, x)
    debugging.enable_tensor_checker(debugging.TensorCheckerConfig(True))
    try:
        with pytest.raises(RuntimeError, match="NaN"):
            x * 2
    finally:
        debugging.disable_tensor_checker()
    with debugging.collect_operator_stats():
        x.exp().exp()
    assert capsys.readouterr().out.split()[-3:] == ["exp", "float32", "2"]


def test_switch_gives_a_pair_that_switches_back():
    names = paddle.utils.unique_name
    with names.guard():
        names.generate("a")
        previous = names.switch()
        assert names.generate("a") == "a_0"
        names.switch(*previous)
        assert names.generate("a") == "a_1"


def test_data_norm_takes_the_channels_of_any_rank(run):
    y = static.nn.data_norm(static.data("x", [-1, 2, 3]), param_attr={"batch_sum": 1e4})
    np.testing.assert_allclose(run(y, x=X[None])[0], X[None] - 1)


class WithLoss(nn.Layer):
    @paddle.jit.to_static(input_spec=[static.InputSpec([None, 3]), static.InputSpec([None, 3])])
    def forward(self, x, label):
        print("A side effect keeps a call eager.")
        return x * 2, (x - label).mean()


@pytest.mark.parametrize("rest", [[], [True]])
def test_an_export_leaves_out_the_label_and_the_loss(tmp_path, rest):
    layer, x, path = WithLoss(), paddle.to_tensor(X), str(tmp_path / "m")
    out, loss = layer(x, x)
    specs = [static.InputSpec([None, 3]), *rest]
    paddle.jit.save(layer, path, specs, output_spec=[out])
    assert paddle.jit.load(path)(x).tolist() == (2 * X).tolist()
    with pytest.raises(ValueError, match="label is left out"):
        paddle.jit.save(layer, path, specs, output_spec=[loss])


def test_a_feeds_shape_may_go_unchecked(run):
    x = static.data("x", [-1, 1, 3])
    x.desc.set_need_check_feed(False)
    assert run(x + 1, x=X)[0].tolist() == (X + 1).tolist()


def test_clipping_in_place_refuses_a_program(run):
    with pytest.raises(RuntimeError, match="grad_clip"):
        nn.utils.clip_grad_value_(nn.Linear(1, 1).parameters(), 1)


def test_a_dtype_converts_to_its_number_in_files():
    assert [int(base.core.VarDesc.VarType.INT32), int(paddle.bfloat16)] == [2, 22]
