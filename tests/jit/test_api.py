import collections
import copy
import dataclasses

import numpy as np
import pytest
from comparing import assert_as_eager, assert_close, normal, tensor

from sampan import autograd, core, kernels, nn, static
from sampan.core import ops
from sampan.core.flags import set_flags
from sampan.jit import StaticFunction, enable_to_static, to_static
from sampan.jit.api import concrete_program_of
from sampan.nn import amp
from sampan.static import InputSpec
from sampan.static.runtime.runner import Runner
from sampan.static.static_mode import recording_into


def strict(function, **options):
    return to_static(function, full_graph=True, **options)


class Net(nn.Layer):
    def __init__(self):
        super().__init__()
        self.body = nn.Sequential(nn.Linear(3, 4), nn.BatchNorm1D(4), nn.ReLU(), nn.Dropout(0.3))
        self.head = nn.Linear(4, 2)
        self.scale = 1.0

    def forward(self, x):
        return self.head(self.body(x)) * self.scale


class Decorated(nn.Layer):
    def __init__(self):
        super().__init__()
        self.fc = nn.Linear(3, 2)

    @to_static(input_spec=[InputSpec([None, 3])], full_graph=True)
    def forward(self, x):
        return self.fc(x)


def step(model, seed):
    core.seed(seed)
    model.clear_gradients(False)
    out = model(tensor(normal(5, 3, seed=seed)))
    (out * out).sum().backward()
    grads = [0 if p.grad is None else p.grad for p in model.parameters()]
    return [out, *grads, *model.state_dict().values()]


def freeze(model):
    model.head.weight.stop_gradient = True


def replace(model):
    model.head.bias = core.Parameter(ops.ones([2]))


@pytest.mark.parametrize(
    ("change", "traces"),
    [
        (lambda model: model.head.weight.set_value(normal(4, 2)), 1),
        (lambda model: setattr(model, "scale", float("1")), 1),
        (lambda model: setattr(model, "scale", 3.0), 2),
        (lambda model: model.eval(), 2),
        (lambda model: model.body[3].eval(), 2),
        (lambda model: setattr(model.body[3], "p", 0.6), 2),
        (lambda model: model.body.add_sublayer("4", nn.Tanh()), 2),
        (lambda model: model.head.register_forward_post_hook(lambda _, __, out: -out), 2),
        (freeze, 2),
        (replace, 2),
    ],
)
def test_a_layer_trains_as_eagerly_and_follows_changes(change, traces):
    eager = Net()
    converted = strict(copy.deepcopy(eager))
    for seed in range(4):
        if seed == 2:
            change(eager)
            change(converted)
        for actual, expected in zip(step(converted, seed), step(eager, seed), strict=True):
            assert_close(actual, expected)
    assert converted.forward.get_traced_count() == traces


def test_one_trace_for_each_signature():
    f = strict(lambda x, n=1: x * n)
    calls = [
        lambda: f(tensor([1.0])),
        lambda: f(tensor([1.0, 2.0])),
        lambda: f(tensor([1])),
        lambda: f(tensor([1.0], False)),
        lambda: f(tensor([1]), n=2),
        lambda: f(tensor([1]), n=2.0),
        core.no_grad(lambda: f(tensor([1.0]))),
    ]
    results = [call() for call in calls * 2]
    assert f.get_traced_count() == len(calls)
    assert [y.stop_gradient for y in results[:7]] == [False, False, True, True, True, True, True]


@dataclasses.dataclass
class Pair:
    first: object
    second: object


def test_nested_arguments_and_results():
    def f(batch, *, pair):
        return {"sum": batch["x"][0] + pair.first, "rest": (Pair(batch["x"][1] * 2, None), "text")}

    x, y = tensor([1.0]), tensor([2.0])
    result = strict(f)({"x": [x, np.ones(1, "float32")]}, pair=Pair(y, 3))
    assert result["sum"].item() == 3
    assert (result["rest"][0].first.item(), result["rest"][1]) == (2, "text")
    result["sum"].backward()
    assert x.grad.item() == y.grad.item() == 1


def test_closures_are_captured_by_reference():
    weight, power = tensor([2.0]), 1
    f = strict(lambda x: x * weight**power)
    f(tensor([3.0])).backward()
    assert weight.grad.item() == 3
    weight.set_value(tensor([4.0]))
    assert f(tensor([3.0])).item() == 12
    weight, power = tensor([5.0]), 2
    assert f(tensor([3.0])).item() == 75


def test_a_captured_value_that_python_reads_is_checked():
    rate = tensor(2.0, False)
    f = strict(lambda x: x * float(rate + 1))
    assert f(tensor([1.0])).item() == 3
    rate.set_value(tensor(4.0))
    assert f(tensor([1.0])).item() == 5


def test_parameters_made_in_the_first_call():
    class Lazy(nn.Layer):
        def forward(self, x):
            if not hasattr(self, "fc"):
                self.fc = nn.Linear(x.shape[-1], 2)
            return self.fc(x)

    model, x = strict(Lazy()), tensor(normal(4, 3))
    for turn in (1, 2, 3):
        model(x).sum().backward()
        assert_close(model.fc.bias.grad, [4 * turn] * 2)
    assert_close(model(x), model.fc(x))


def test_tensors_stored_in_attributes_are_stored_by_every_call():
    class Recurrent(nn.Layer):
        def __init__(self):
            super().__init__()
            self.total, self.state, self.seen = ops.zeros([2]), None, {}

        def forward(self, x):
            self.total = self.total + x
            self.state = (x, x * 2) if self.state is None else (self.state[1], self.state[0] + x)
            self.seen["last"] = x + 1
            return self.total * self.state[1]

    eager, converted = Recurrent(), strict(Recurrent())
    for seed in range(6):
        x = tensor(normal(2, seed=seed), False)
        assert_close(converted(x), eager(x))
        assert_close(converted.total, eager.total)
        assert_close(converted.seen["last"], x + 1)
    assert converted.forward.get_traced_count() <= 3


def test_unused_outputs_leave_gradients_alone_and_keep_their_own_pass():
    x, y = tensor([1.0]), tensor([2.0])
    a, b = strict(lambda x, y: (x * x, y * y))(x, y)
    a.backward()
    assert y.grad is None
    b.backward(retain_graph=True)
    b.backward()
    assert (x.grad.item(), y.grad.item()) == (2, 8)
    with pytest.raises(RuntimeError, match="retain_graph"):
        b.backward()


def test_an_edit_before_backward_raises():
    model = strict(nn.Linear(3, 2))
    loss = model(tensor(normal(2, 3))).sum()
    model.weight.detach().scale_(2)
    with pytest.raises(RuntimeError, match="inplace"):
        loss.backward()


def test_create_graph_uses_the_same_random_numbers():
    def f(x):
        return nn.functional.dropout(ops.tanh(x), 0.5) * x

    def second_order(function):
        core.seed(0)
        x = tensor(normal(8))
        (first,) = autograd.grad(function(x), x, create_graph=True)
        return first, autograd.grad((first * first).sum(), x)[0]

    for actual, expected in zip(second_order(strict(f)), second_order(f), strict=True):
        assert_close(actual, expected)


def test_stop_gradient_and_no_grad_inside():
    def f(x):
        y = x * 2
        before = y * y
        y.stop_gradient = True
        with core.no_grad():
            z = x * 3
        return before + y * x + z * x + x.detach() * x

    assert_as_eager(f, normal(3))


def test_nested_conversions_and_static_mode():
    inner = strict(lambda x: x * x)
    assert_as_eager(lambda x: inner(x) + inner(x + 1), normal(3))
    main = static.Program()
    static.enable_static()
    try:
        with static.program_guard(main):
            y = inner(static.data("x", [None]))
    finally:
        static.disable_static()
    assert_close(static.Executor().run(main, {"x": np.float32([3])}, [y])[0], [9])


def test_a_tensor_that_does_not_fit_its_spec_gets_another_trace():
    double = strict(lambda x: x * 2, input_spec=[InputSpec([None, 3])])
    for x in (normal(2, 3), normal(7, 3), normal(2, 4), normal(3), np.ones((2, 3), "int64")):
        assert double(x=tensor(x)).dtype is tensor(x).dtype
        assert_close(double(x=tensor(x)), x * 2)
    assert double.get_traced_count() == 4
    with pytest.raises(ValueError, match="x is a str, but must be a tensor"):
        Decorated()(x="text")


def test_input_spec_methods():
    spec = InputSpec([None, 3], "int32", "x")
    assert (spec.batch(4).shape, spec.unbatch().shape) == ((4, -1, 3), (-1, 3))
    assert InputSpec.from_numpy(np.zeros(2)) == InputSpec([2], "float64")
    assert InputSpec.from_tensor(tensor([1.0]), "t") == InputSpec([1], name="t")
    with pytest.raises(TypeError, match="shape"):
        InputSpec(3)


def test_a_concrete_program_keeps_sizes_unknown():
    def f(x):
        return x.reshape([x.shape[0] * 3]) / x.shape[0]

    program = strict(f, input_spec=[InputSpec([None, 3], name="rows")]).concrete_program
    assert [(x.name, x.shape) for x in program.inputs] == [("rows", [-1, 3])]
    for rows in (2, 5):
        x = tensor(normal(rows, 3))
        assert_close(Runner(program.graph)([x])[0], f(x))
    assert "reshape" in str(program.main_program)
    assert len(Decorated().forward.concrete_program.parameters) == 2


def test_the_program_of_a_plain_layer_has_its_named_state():
    model, x = Net(), normal(5, 3)
    model.eval()
    model.register_forward_post_hook(lambda _, inputs, out: {"out": -out, "row": inputs[0][0]})
    program = concrete_program_of(model, [InputSpec([None, 3], name="x")])
    assert program.state.keys() == {each.name for each in model.state_dict().values()}
    results = static.Executor().run(program.main_program, {"x": x}, [*program.outputs.values()])
    for actual, expected in zip(results, model(tensor(x)).values(), strict=True):
        assert_close(actual, expected)
    assert not isinstance(model.forward, StaticFunction)


@pytest.mark.parametrize("make", [Decorated, lambda: strict(nn.Linear(3, 2))])
def test_a_copy_has_its_own_parameters(make):
    model, x = make(), tensor(normal(2, 3))
    before, twin = model(x), copy.deepcopy(model)
    for parameter in twin.parameters():
        parameter.set_value(ops.zeros_like(parameter))
    assert_close(twin(x), np.zeros((2, 2)))
    assert_close(model(x), before)


def test_rollback_and_the_global_switch():
    model = strict(nn.Sequential(Decorated()))
    converted, x = model.forward, tensor(normal(2, 3))
    enable_to_static(False)
    try:
        model(x)
    finally:
        enable_to_static(True)
    assert converted.get_traced_count() == 0
    assert converted.rollback() == converted.dygraph_function == model.forward
    assert not isinstance(model[0].forward, StaticFunction)


def test_backward_keeps_no_elements_of_a_tensor_whose_shape_alone_it_needs():
    function = strict(lambda x, y: (x + y + y + y).sum(), input_spec=[InputSpec([None, 256])] * 2)
    x, y = tensor(normal(1024, 256)), tensor(normal(1, 256))
    x.stop_gradient = y.stop_gradient = False
    before = kernels.memory_stats().live
    loss = function(x, y)
    assert kernels.memory_stats().live == before
    loss.backward()
    assert (x.grad.unique().tolist(), y.grad.unique().tolist()) == ([1], [3 * 1024])


def test_a_plain_function_has_a_training_mode():
    drop, x = strict(lambda x: nn.functional.dropout(x, 0.5) + 1), ops.ones([64])
    drop.eval()
    assert_close(drop(x), x + 1)
    drop.train()
    assert set(drop(x).tolist()) == {1, 3}
    with pytest.raises(RuntimeError, match="Layer's method"):
        Decorated().forward.eval()


def test_a_result_may_be_a_subclass_of_dict():
    class Output(collections.OrderedDict):
        def __init__(self, logits):
            super().__init__(logits=logits)
            self.logits = logits

    function = strict(lambda x: Output(x * 2) if x.sum() > 0 else Output(-x))
    for value, expected in ((1.0, 2), (-3.0, 3)):
        result = function(tensor([value]))
        assert (type(result), result.logits.item()) == (Output, expected)
        assert result["logits"] is result.logits


def test_a_refusal_that_the_function_catches_still_counts():
    def function(x):
        try:
            return x * np.asarray(x)
        except TypeError:
            return x

    with pytest.raises(TypeError, match="cannot read the elements"):
        strict(function)(tensor([2.0]))


def test_a_program_reads_numpy_as_a_variable():
    flip = to_static(lambda x: -x if x.numpy()[0] < x.max().item() else x)
    with recording_into(program := static.Program()):
        result = flip(static.data("x", [2]))
    (out,) = static.Executor().run(program, {"x": np.array([1, 2], "float32")}, [result])
    assert_close(out, [-1, -2])


def test_full_graph_follows_the_auto_cast_around_each_call():
    layer, x = nn.Linear(3, 2), tensor(normal(4, 3))
    converted = strict(lambda x: layer(x))
    settings = [{"enable": False}, {}, {"dtype": "bfloat16"}, {"custom_black_list": ["matmul"]}]
    set_flags({"FLAGS_amp_on_cpu": True})
    try:
        for options, dtype in zip(
            settings * 2, ["float32", "float16", "bfloat16", "float32"] * 2, strict=True
        ):
            with amp.auto_cast(**options):
                results = converted(x), layer(x)
            assert [y.dtype.label for y in results] == [dtype] * 2
            grads = [autograd.grad(y, layer.weight)[0].numpy() for y in results]
            assert (grads[0].shape, grads[0].dtype) == (grads[1].shape, grads[1].dtype)
            np.testing.assert_allclose(*grads, rtol=1e-5)
    finally:
        set_flags({"FLAGS_amp_on_cpu": False})
    assert converted.get_traced_count() == len(settings)
