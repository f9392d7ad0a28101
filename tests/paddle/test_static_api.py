"""`paddle.static` and its layer functions."""

import numpy as np
import pytest

import paddle
from paddle import base, static
from paddle.nn import functional as F

IMAGES = np.random.default_rng(0).normal(size=(3, 4, 6, 6)).astype("float32")


@pytest.fixture(autouse=True)
def program():
    main = static.Program()
    with static.program_guard(main, static.Program()), static.scope_guard(base.Scope()):
        paddle.enable_static()
        with base.unique_name.guard():
            yield main
        paddle.disable_static()


def run(fetches, **feed):
    executor = static.Executor()
    executor.run(static.default_startup_program())
    return executor.run(feed=feed, fetch_list=fetches)


def test_parameters_have_paddles_names_and_shapes(program):
    x = static.data("x", [None, 4, 8, 8])
    static.nn.fc([x, x], 3)
    static.nn.embedding(static.data("ids", [None, 1], "int64"), [5, 3])
    static.nn.conv2d(x, 2, 3)
    static.nn.conv2d_transpose(x, 2, filter_size=3)
    static.nn.batch_norm(x)
    static.nn.layer_norm(x)
    for mode in ["all", "channel", "element"]:
        static.nn.prelu(x, mode)
    static.nn.fc(x, 2, name="foo")
    static.create_parameter([2], "float32")
    # From running Paddle 3.3.1.
    assert {p.name: p.shape for p in program.all_parameters()} == {
        "fc_0.w_0": [256, 3],
        "fc_0.w_1": [256, 3],
        "fc_0.b_0": [3],
        "embedding_0.w_0": [5, 3],
        "conv2d_0.w_0": [2, 4, 3, 3],
        "conv2d_0.b_0": [2],
        "conv2d_transpose_0.w_0": [4, 2, 3, 3],
        "conv2d_transpose_0.b_0": [2],
        **{f"batch_norm_0.{name}": [4] for name in ["w_0", "b_0", "w_1", "w_2"]},
        "layer_norm_0.w_0": [256],
        "layer_norm_0.b_0": [256],
        "prelu_0.w_0": [1],
        "prelu_1.w_0": [1, 4, 1, 1],
        "prelu_2.w_0": [1, 4, 8, 8],
        "foo.w_0": [256, 2],
        "foo.b_0": [2],
        "create_parameter_0.w_0": [2],
    }


LAYERS = {
    "fc": (
        lambda x: static.nn.fc([x, x], 5, 2, activation="tanh"),
        lambda x, v, w, b: paddle.tanh(x.flatten(2) @ (v + w) + b),
    ),
    "conv2d": (
        lambda x: static.nn.conv2d(x, 6, [3, 2], 2, 1, groups=2, act="relu"),
        lambda x, w, b: F.relu(F.conv2d(x, w, b, 2, 1, groups=2)),
    ),
    "conv2d, channels last": (
        lambda x: static.nn.conv2d(x, 2, 3, bias_attr=False, data_format="NHWC"),
        lambda x, w: F.conv2d(x, w, data_format="NHWC"),
    ),
    "conv2d_transpose": (
        lambda x: static.nn.conv2d_transpose(x, 2, output_size=[12, 13], padding=1, stride=2),
        lambda x, w, b: F.conv2d_transpose(x, w.reshape([4, 2, 4, 5]), b, 2, 1),
    ),
    "conv3d": (
        lambda x: static.nn.conv3d(x.unsqueeze(1), 2, 3),
        lambda x, w, b: F.conv3d(x.unsqueeze(1), w, b),
    ),
    "conv3d_transpose": (
        lambda x: static.nn.conv3d_transpose(x.unsqueeze(1), 2, filter_size=2, stride=2),
        lambda x, w, b: F.conv3d_transpose(x.unsqueeze(1), w, b, 2),
    ),
    "batch_norm": (
        static.nn.batch_norm,
        lambda x, w, b, mean, variance: F.batch_norm(x, mean, variance, w, b, True),
    ),
    "layer_norm": (
        lambda x: static.nn.layer_norm(x, shift=False, begin_norm_axis=2),
        lambda x, w: F.layer_norm(x, [6, 6], w),
    ),
    "group_norm": (lambda x: static.nn.group_norm(x, 2), lambda x, *_: F.group_norm(x, 2)),
    "instance_norm": (static.nn.instance_norm, lambda x, *_: F.instance_norm(x)),
    "prelu": (lambda x: static.nn.prelu(x, "element"), lambda x, _: F.leaky_relu(x, 0.25)),
}


@pytest.mark.parametrize(("layer", "reference"), LAYERS.values(), ids=LAYERS)
def test_a_layer_computes_its_function(program, layer, reference):
    y = layer(static.data("x", [None, 4, 6, 6]))
    actual, *parameters = run([y, *program.all_parameters()], x=IMAGES)
    paddle.disable_static()
    expected = reference(*map(paddle.to_tensor, [IMAGES, *parameters]))
    np.testing.assert_allclose(actual, expected.numpy(), atol=1e-5)


def test_a_size_that_shapes_a_parameter_must_be_known():
    with pytest.raises(ValueError, match=r"fc: the input has shape \[-1, -1\].*must be known"):
        static.nn.fc(static.data("x", [None, None]), 2)


def test_accuracy_counts_labels_among_the_best():
    scores, labels = static.data("scores", [None, 3]), static.data("labels", [None, 1], "int64")
    correct, total = (static.create_global_var([1], 0, "int32") for _ in range(2))
    shares = static.accuracy(scores, labels), static.accuracy(scores, labels, 2, correct, total)
    fed = np.float32([[1, 2, 3]] * 4)
    results = run([*shares, correct, total], scores=fed, labels=np.int64([[2], [1], [1], [0]]))
    assert [each.tolist() for each in results] == [0.25, 0.75, [3], [4]]


def test_print_shows_values_and_gradients_a_limited_number_of_times(capsys):
    x = static.data("x", [None])
    x.stop_gradient = False
    grads = static.gradients(static.Print(x, first_n=1, message="hello", summarize=2) * 3, x)
    for _ in range(3):
        assert run(grads, x=np.float32([1, 2, 4]))[0].tolist() == [3, 3, 3]
    details = "  - message: hello\n  - shape: [3]\n  - dtype: float32\n"
    assert capsys.readouterr().out == (
        f"Variable: x\n{details}  - data: [1.0 2.0]\n"
        f"Variable: x@GRAD\n{details}  - data: [3.0 3.0]\n"
    )


def test_print_runs_when_nothing_uses_its_result(capsys):
    static.Print(paddle.tensor.fill_constant([2], "int64", 7))
    for _ in range(3):
        run([])
    assert capsys.readouterr().out.count("data: [7 7]") == 3


def test_name_scope_labels_operators():
    with static.name_scope("a"), static.name_scope("b"), static.device_guard("cpu"):
        y = static.data("x", [2]) + 1
    assert y.op.attr("op_namescope") == "/a/b/"


def test_strategies_take_known_hints_only(program):
    strategy = static.BuildStrategy()
    strategy.enable_inplace = static.ExecutionStrategy().num_threads = True
    with pytest.raises(AttributeError, match="enable_in_place"):
        strategy.enable_in_place = True
    y = paddle.ones([1]) + 1
    assert static.Executor().run(static.CompiledProgram(program, strategy), fetch_list=[y]) == [2]


def test_enforce_not_met_is_a_runtime_error():
    with pytest.raises(RuntimeError) as caught:
        base.core.__unittest_throw_exception__()
    assert isinstance(caught.value, base.core.EnforceNotMet)
    assert "test exception" in paddle.compat.get_exception_message(caught.value)
