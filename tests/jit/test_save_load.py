"""A saved layer does what the layer does: loaded as a layer, and in a predictor."""

import collections

import numpy as np
import pytest
from comparing import assert_close, normal, tensor

from sampan import inference, io, jit, nn, static
from sampan.core import no_grad, ops, seed, to_tensor
from sampan.jit.guards.reachability import Reachable
from sampan.static import InputSpec


class Net(nn.Layer):
    def __init__(self, function):
        super().__init__()
        self.function = function
        self.register_buffer("a", ops.zeros([2]))
        self.register_buffer("b", ops.ones([2]))

    def forward(self, x):
        return self.function(self, x)


@pytest.fixture(params=[".json", ".pdmodel"])
def saved(request, tmp_path):
    """Save a layer, and return the path of its program."""

    def save(layer, *specs):
        jit.save(layer, tmp_path / "net", list(specs) or [InputSpec([2])])
        return tmp_path / f"net{request.param}"

    return save


def predictor_of(path):
    return inference.create_predictor(inference.Config(path))


def runners(path):
    """Return functions that each hold the saved state, and give the model's one output."""
    predictor, taped, plain = predictor_of(path), jit.load(path), jit.load(path)
    converted = jit.to_static(jit.load(path), full_graph=True)
    return [lambda x: predictor.run([x])[0], taped, no_grad()(plain.forward), converted]


def test_dicts_are_in_key_order_and_name_their_tensors(saved):
    def function(_, x):
        (first, second), last = x["a"]["c"], x["z"]
        return collections.OrderedDict(z=last * 1, a=[x["a"]["k"] * 1, {"q": first, "b": second}])

    spec = {"z": InputSpec([1]), "a": {"k": InputSpec([1], name="own"), "c": [InputSpec([1])] * 2}}
    path = saved(Net(function), spec)
    assert predictor_of(path).get_input_names() == ["c_0", "c_1", "own", "z"]
    outputs = jit.load(path)(*(to_tensor([float(at)]) for at in range(4)))
    assert [each.item() for each in outputs] == [2, 1, 0, 3]


def test_eval_and_train_overrides_run_and_modes_are_restored(saved):
    class Merging(Net):
        def eval(self):
            self.b.add_(ops.ones([2]))
            return super().eval()

        def train(self):
            self.b.subtract_(ops.ones([2]))
            return super().train()

    net = Merging(lambda net, x: x * net.b)
    net.frozen = nn.Dropout().eval()
    assert jit.load(saved(net))(ops.ones([2])).tolist() == [2, 2]
    assert (net.b.tolist(), net.training, net.frozen.training) == ([1, 1], True, False)


def assigns(net, x):
    ops.assign(net.a + x, net.a)
    return net.a * 1


def rebinds(net, x):
    net.a = net.a + x
    return net.a


def returns_the_old(net, x):
    old = net.a.clone()
    net.a[1] += x[0]
    return old


def swaps(net, x):
    net.a, net.b = net.b.clone(), net.a + x
    return net.a - 2 * net.b


def writes_in_a_branch(net, x):
    if net.a.sum() < 4:
        net.a.add_(x)
    return net.a + 0


def writes_in_a_loop(net, x):
    while net.a.sum() < 3 * net.b.sum():
        net.a.add_(x.detach())
    net.b.scale_(2.0)
    return net.a + 0


def follows_batches(net, x):
    y = nn.functional.batch_norm(ops.stack([x, 3 * x]), net.a, net.b, use_global_stats=False)
    return y[0] + net.a + net.b


@pytest.mark.parametrize(
    "function",
    [
        assigns,
        rebinds,
        returns_the_old,
        swaps,
        writes_in_a_branch,
        writes_in_a_loop,
        follows_batches,
    ],
)
def test_buffers_carry_over(saved, function):
    net, x = Net(function).eval(), to_tensor([1.0, 2.0])
    path = saved(net)
    expected = [net(x).numpy() for _ in range(4)]
    for run in runners(path):
        np.testing.assert_allclose([run(x).numpy() for _ in range(4)], expected, 1e-5)


def test_a_buffer_that_grows_is_refused(saved):
    def grows(net, x):
        net.a = ops.concat([net.a, x])
        return net.a.sum()

    with pytest.raises(ValueError, match=r"shape \[2\] and is replaced .* \[4\]"):
        saved(Net(grows))


def test_a_buffer_that_python_reads_and_the_graph_writes_is_refused(saved):
    def counts(net, x):
        y = x * float(net.a.numpy()[0])
        net.a.add_(net.b)
        return y

    with pytest.raises(ValueError, match="Python reads the value"):
        saved(Net(counts))


def test_methods_share_the_buffers_that_they_write(saved):
    class Streaming(Net):
        @jit.to_static(input_spec=[InputSpec([2])])
        def push(self, x):
            self.a = self.a + x
            return x * 1

        @jit.to_static(input_spec=[InputSpec([2])])
        def reset(self, x):
            self.a = x * 0
            return x * 1

    loaded, x = jit.load(saved(Streaming(lambda net, x: net.b * x + net.a))), ops.ones([2])
    for method, expected in [(loaded.push, 2), (loaded.push, 3), (loaded.reset, 1)]:
        method(x)
        assert loaded(x).tolist() == [expected] * 2


class TooSmallError(KeyError):
    pass


def checks(_, x):
    print("This is not saved.", x)
    assert x.shape[0] < 5, "too long"
    if x.sum() > 0:
        for each in x:
            if each < -1:
                raise TooSmallError("below -1")
    return x * 2


def test_checks_raise_even_after_saving_again(saved):
    for run in runners(saved(jit.load(saved(Net(checks), InputSpec([None]))), InputSpec([None]))):
        with pytest.raises(AssertionError, match="too long"):
            run(ops.ones([5]))
        with pytest.raises(KeyError, match="TooSmallError: below -1"):
            run(to_tensor([9.0, -2.0]))
        assert run(to_tensor([1.0, -2.0])).tolist() == [2, -4]


@pytest.mark.parametrize(
    ("layer", "kept", "expected"),
    [
        (nn.Dropout(0.5), 2, 1),
        (nn.Dropout(0.25, mode="downscale_in_infer"), 1, 0.75),
        (nn.Dropout2D(0.5), 2, 1),
    ],
)
def test_a_loaded_layer_drops_in_training(saved, layer, kept, expected):
    x = ops.ones([8, 8, 2, 2])
    spec = InputSpec([None, 8, 2, 2])
    loaded = jit.load(saved(jit.load(saved(layer, spec)), spec))
    assert np.unique(loaded(x).numpy()).tolist() == [expected]
    dropped = loaded.train()(x).numpy()
    assert np.unique(dropped).tolist() == [0, kept]
    assert (dropped == dropped[..., :1, :1]).all() == isinstance(layer, nn.Dropout2D)


@pytest.mark.parametrize("use_global_stats", [None, True])
def test_a_loaded_batch_norm_trains_as_the_original(saved, use_global_stats):
    layer = nn.BatchNorm1D(2, momentum=0.5, use_global_stats=use_global_stats)
    loaded, x = jit.load(saved(layer, InputSpec([None, 2]))), to_tensor([[1.0, 2.0], [5.0, 3.0]])
    for mode in ("train", "eval"):
        actual, expected = (getattr(each, mode)()(x).numpy() for each in (loaded, layer))
        np.testing.assert_allclose(actual, expected, 1e-5)


def test_gradients_stop_where_they_did(saved):
    def stopping(_, x):
        with no_grad():
            square = x * x
        return x * x.detach() + square

    x = to_tensor([1.0, 2.0], stop_gradient=False)
    jit.load(saved(Net(stopping)))(x).sum().backward()
    assert x.grad.tolist() == [1, 2]


def test_a_switch_of_many_branches(saved):
    def switch(_, x):
        return static.switch_case(x, [lambda k=k: x * k for k in range(70)])

    loaded = no_grad()(jit.load(saved(Net(switch), InputSpec([1], "int64"))).forward)
    for at in (-1, 0, 34, 35, 68, 69, 70):
        assert loaded(to_tensor([at])).item() == at * (at if 0 <= at < 70 else 69)


def test_branches_that_nest_deeper_than_a_file_may(saved):
    def chain(x, at):
        if at == 66:
            return x
        # Each test may run only if those before it failed, and later ones use what it computed.
        rest = x - x[at]
        return static.cond(x[at] > 0, lambda: rest * at, lambda: chain(x, at + 1) + rest)

    net = Net(lambda _, x: chain(x, 0))
    predictor = predictor_of(saved(net, InputSpec([None], stop_gradient=True)))
    for first, size in [(0, 1), (3, 4), (52, 53), (66, 66)]:
        x = ops.arange(size, dtype="float32") - first + 1
        assert predictor.run([x])[0].tolist() == net(x).tolist()


def test_feeds_are_last_first_as_paddle_2_loads_them(tmp_path):
    jit.save(lambda a, b: a - b, tmp_path / "net", [InputSpec([1]), InputSpec([1])])
    (block,) = io.read_program(tmp_path / "net.pdmodel").blocks
    assert [op.outputs["Out"] for op in block.ops if op.type == "feed"] == [["b"], ["a"]]


SPECS = [InputSpec([None, 3])]


class Coder(nn.Layer):
    def __init__(self):
        super().__init__()
        self.shared, self.extra = nn.Linear(3, 3), nn.Linear(3, 2)

    @jit.to_static(input_spec=SPECS)
    def forward(self, x):
        return self.shared(x)

    @jit.to_static(input_spec=SPECS)
    def encode(self, x):
        return self.extra(self.shared(x))

    @jit.to_static
    def twice(self, x):
        return x * 2


def test_methods_are_saved_and_share_the_parameters(tmp_path):
    model, x = Coder(), tensor(normal(4, 3))
    model.twice(x)
    jit.save(model, tmp_path / "net")
    jit.save(jit.load(tmp_path / "net"), tmp_path / "again")
    loaded = jit.load(tmp_path / "again")
    assert_close(loaded.twice(x), x * 2)
    assert len(loaded.parameters()) == 4
    for each in (model, loaded):
        (each(x).sum() + each.encode(x).square().sum()).backward()
        for parameter in each.parameters():
            parameter.set_value(parameter - 0.1 * parameter.grad)
    assert_close(loaded(x), model(x))
    assert_close(loaded.encode(x), model.encode(x))
    assert len(loaded.program("encode").all_parameters()) == 4


def test_a_method_with_nothing_to_trace_it_for_is_named(tmp_path):
    with pytest.warns(UserWarning, match="method twice is left out"):
        jit.save(Coder(), tmp_path / "net")
    assert hasattr(jit.load(tmp_path / "net"), "encode")


def test_other_files_beside_a_model_are_not_methods(tmp_path):
    model = nn.Linear(3, 2)
    jit.save(model, tmp_path / "net", SPECS)
    model.weight.set_value(normal(3, 2))
    jit.save(model, tmp_path / "net.best", SPECS)
    (tmp_path / "net.config.json").write_text("{}")
    loaded = jit.load(tmp_path / "net")
    assert not hasattr(loaded, "best")
    assert len(loaded.parameters()) == 2


class Heads(nn.Layer):
    def forward(self, x, y):
        return {"z": x + 1, "a": (x + 2, y + 3)}

    @jit.to_static(property=True)
    def width(self):
        return -3

    @jit.to_static(property=True)
    def scales(self):
        return [1.5, 2.0]


def test_output_spec_names_results_or_variables(tmp_path):
    x = ops.zeros([1])
    net = jit.to_static(Heads(), [InputSpec([None]), InputSpec([None])], full_graph=True)
    result = net(x, x + 10)
    for outputs in ([result["z"], result["a"][0]], net.forward.outputs[::-2], [2, 0]):
        jit.save(net, tmp_path / "net", output_spec=outputs, input_names_after_prune=["x"])
        assert [each.item() for each in jit.load(tmp_path / "net")(x)] == [1, 2]
    with pytest.raises(ValueError, match="not a result"):
        jit.save(net, tmp_path / "net", output_spec=[x])
    with pytest.raises(ValueError, match="input y is left out"):
        jit.save(net, tmp_path / "net", input_names_after_prune=["x"])


def test_properties_are_saved_as_paddle_saves_them(tmp_path):
    assert Heads().width() == -3
    jit.save(Heads(), tmp_path / "net", combine_params=True, skip_forward=True)
    assert [file.name for file in tmp_path.iterdir()] == ["net.meta"]
    assert (tmp_path / "net.meta").read_bytes() == (
        b"\n\x1a\n\x0bHeads.width\x10\x02 \xfd" + b"\xff" * 8 + b"\x01"
        b"\n\x1a\n\x0cHeads.scales\x10\x06=\x00\x00\xc0?=\x00\x00\x00@"
    )


def reads_values(_, x):
    if x.mean().numpy() < 0 and x.numpy()[1] < 1:
        x = -x
    low, high = x.astype("int64").tolist()
    for _ in range(x.max().astype("int64").item()):
        x = x + x[0].item() / 2
    return x * (high - low)


def test_numpy_item_and_tolist_convert(saved):
    loaded = jit.load(saved(Net(reads_values)))
    for values in ([-1.0, -3.0], [2.0, 1.0], [-9.0, 2.5]):
        assert_close(loaded(tensor(values)), reads_values(None, tensor(values)))


@pytest.mark.parametrize("kind", [nn.AlphaDropout, nn.FeatureAlphaDropout, nn.RReLU])
def test_a_loaded_layer_draws_in_training(kind, saved):
    layer, x = nn.Sequential(kind()), tensor(normal(20, 50, 4), False)
    loaded = jit.load(saved(layer, InputSpec([None, 50, 4])))
    seed(0)
    expected = layer(x)
    assert_close(loaded(x), layer.eval()(x))
    loaded.train()
    seed(0)
    assert_close(loaded(x), expected)


def test_the_guards_of_a_loaded_layer_do_not_grow_with_its_program(tmp_path):
    def guarded(depth):
        jit.save(nn.Sequential(*[nn.Tanh()] * depth), tmp_path / "net", [InputSpec([None])])
        reachable = Reachable(pytest.fail)
        reachable.add(jit.load(tmp_path / "net")._record, "self")
        return len(reachable.seen)

    assert guarded(20) == guarded(1)
