"""Calls that published toolkits make, with the results that real Paddle gives for them."""

import sys
import types

import numpy as np
import pytest

import paddle
from paddle import nn
from paddle.nn import functional as F
from sampan.core.flags import using_flag


@pytest.mark.parametrize("shape", [(3,), (2, 3, 4)])
def test_linear_multiplies_a_weight_of_any_rank(shape):
    rng = np.random.default_rng(0)
    x, weight = rng.normal(size=(2, 5, 3)), rng.normal(size=shape)
    found = F.linear(paddle.to_tensor(x), paddle.to_tensor(weight), paddle.ones([1], "float64"))
    np.testing.assert_allclose(found.numpy(), x @ weight + 1)


def test_a_0d_tensor_is_added_and_joined_as_one_of_one_element():
    x = paddle.to_tensor(1.0, stop_gradient=False)
    assert paddle.add_n([x, paddle.to_tensor([2.0])]).tolist() == [3]
    joined = paddle.concat([x, paddle.to_tensor([2.0, 3.0]), x * 2])
    joined.sum().backward()
    assert (joined.tolist(), x.grad.tolist()) == ([1, 2, 3, 2], 3)
    with pytest.raises(ValueError, match="must be equal"):
        paddle.add_n([x, paddle.ones([2])])


@pytest.mark.parametrize("reduction", ["mean", "none"])
def test_the_gradient_is_that_of_the_labels_before_they_were_edited(reduction):
    logits, labels = paddle.zeros([2, 2]), paddle.to_tensor([1, 255])
    logits.stop_gradient = False
    loss = F.cross_entropy(logits, labels, ignore_index=255, reduction=reduction)
    labels[labels == 255] = 0
    loss.sum().backward()
    assert logits.grad.tolist() == [[0.5, -0.5], [0, 0]]


def test_an_initializer_class_is_an_error_only_when_it_is_used():
    attr = paddle.ParamAttr(initializer=nn.initializer.Normal)
    with pytest.raises(TypeError, match="is not an initializer"):
        nn.Linear(2, 2, attr)


def test_an_unconverted_method_compares_unknown_sizes(tmp_path):
    class Residual(nn.Layer):
        @paddle.jit.not_to_static
        def merge(self, x, y):
            return x + y if x.shape == y.shape else x

        def forward(self, x):
            return self.merge(x, x * 2), self.merge(x, x[:, :1])

    path = str(tmp_path / "net")
    paddle.jit.save(Residual(), path, [paddle.static.InputSpec([None, 2])])
    assert [y.tolist() for y in paddle.jit.load(path)(paddle.ones([1, 2]))] == [[[3, 3]], [[1, 1]]]


def test_tensor_takes_paddles_arguments():
    array = np.zeros(2, "float32")
    shared = paddle.Tensor(array, zero_copy=True)
    copied = paddle.Tensor(value=array, name="a", stop_gradient=False)
    array[0] = 1
    assert (shared.tolist(), copied.tolist()) == ([1, 0], [0, 0])
    assert (copied.name, copied.stop_gradient) == ("a", False)
    assert paddle.Tensor(np.array([0x3F80], "uint16"), zero_copy=True).tolist() == [1]
    assert paddle.Tensor(np.frombuffer(b"\x07", "uint8"), zero_copy=True).tolist() == [7]


def test_a_parameter_is_made_from_a_tensor():
    source = paddle.ones([2])
    weight = paddle.base.framework.EagerParamBase.from_tensor(tensor=source, trainable=True)
    source[0] = 5
    assert (weight.tolist(), weight.stop_gradient) == ([1, 1], False)


def test_attention_shows_its_projections():
    layer, x = nn.MultiHeadAttention(4, 2), paddle.rand([1, 3, 4])
    q, k, v, cache = layer._prepare_qkv(x, x, x, layer.gen_cache(x))
    heads = F.softmax(q @ k.transpose([0, 1, 3, 2]) / 2**0.5) @ v
    expected = layer.out_proj(heads.transpose([0, 2, 1, 3]).flatten(2))
    np.testing.assert_allclose(layer(x).numpy(), expected.numpy(), atol=1e-6)
    assert cache.k.shape == [1, 2, 3, 2]


def test_the_cpu_generator_is_the_one_that_ops_draw_from():
    generator = paddle.framework.core.default_cpu_generator()
    state, first = generator.get_state(), paddle.rand([3]).tolist()
    generator.set_state(state)
    assert paddle.rand([3]).tolist() == first


def test_visualdl_gets_each_step_and_each_evaluation(monkeypatch):
    records = []
    writer = types.SimpleNamespace(
        add_scalar=lambda tag, value, step: records.append((tag, step)),
        close=lambda: records.append("closed"),
    )
    monkeypatch.setitem(sys.modules, "visualdl", types.SimpleNamespace(LogWriter=lambda _: writer))
    model = paddle.Model(nn.Linear(2, 2))
    model.prepare(paddle.optimizer.SGD(parameters=model.parameters()), nn.CrossEntropyLoss())
    data = paddle.io.TensorDataset([paddle.ones([2, 2]), paddle.zeros([2, 1], "int64")])
    model.fit(data, data, 2, epochs=2, verbose=0, callbacks=[paddle.callbacks.VisualDL("log")])
    steps = [("train/loss", 1), ("eval/loss", 0), ("train/loss", 2), ("eval/loss", 1)]
    assert records == [*steps, "closed"]


def test_a_guard_picks_the_format_of_one_export(tmp_path):
    spec = [paddle.static.InputSpec([None, 2])]
    model = nn.Linear(2, 2)
    with paddle.pir_utils.OldIrGuard():
        paddle.jit.save(paddle.jit.to_static(model, spec), str(tmp_path / "old"))
    paddle.jit.save(model, str(tmp_path / "both"), spec)
    programs = {path.name for path in tmp_path.iterdir() if path.suffix in (".json", ".pdmodel")}
    assert programs == {"old.pdmodel", "both.pdmodel", "both.json"}


def test_a_saved_program_is_read_through_its_description(tmp_path):
    paddle.jit.save(
        nn.Conv2D(1, 2, 3, 2), f"{tmp_path}/m", [paddle.static.InputSpec([-1, 1, 5, 5])]
    )
    block = paddle.base.core.ProgramDesc((tmp_path / "m.pdmodel").read_bytes()).block(0)
    (conv,) = (op for op in map(block.op, range(block.op_size())) if op.type() == "conv2d")
    assert conv.attr("strides") == [2, 2]
    assert conv.attr_type("strides") == paddle.base.core.AttrType.INTS
    (weight,) = (var for var in block.all_vars() if [var.name()] == conv.inputs()["Filter"])
    assert (weight.shape(), weight.dtype()) == ([2, 1, 3, 3], paddle.float32)
    assert weight.persistable()


def test_nucleus_sampling_draws_from_the_likeliest():
    paddle.seed(0)
    x = paddle.to_tensor([[0.1, 0.6, 0.3]]).tile([3000, 1])
    chosen, ids = paddle.tensor.top_p_sampling(x, paddle.full([3000, 1], 0.7))
    np.testing.assert_allclose(np.bincount(ids.flatten()) / 3000, [0, 2 / 3, 1 / 3], atol=0.03)
    assert chosen.tolist() == x[0][ids].tolist()
    high = paddle.ones([3000])
    assert (paddle.tensor.top_p_sampling(x, high, threshold=high)[1] == 1).all()


def test_the_causal_softmax_gives_later_keys_no_weight():
    found = paddle.incubate.softmax_mask_fuse_upper_triangle(paddle.zeros([1, 1, 3, 3]))
    np.testing.assert_allclose(found[0, 0], np.tri(3) / [[1], [2], [3]], atol=1e-7)


def test_a_parameter_is_converted_in_place():
    weight = nn.Linear(2, 2).weight
    assert weight._to(None, "float64") is weight
    assert (weight.dtype, weight.stop_gradient) == (paddle.float64, False)


def test_a_missing_weight_is_reported_in_the_words_that_loaders_filter():
    with pytest.warns(UserWarning, match="bias is not found in the provided dict"):
        nn.Linear(1, 1).set_state_dict({"weight": paddle.ones([1, 1])})


def test_a_mask_of_floats_chooses_between_tensors():
    x = paddle.to_tensor([[1.0, 2.0]], stop_gradient=False)
    found = paddle.where(paddle.to_tensor([[0.5, 0], [1, 1]]), x, paddle.to_tensor(-9.0))
    found.sum().backward()
    assert (found.tolist(), x.grad.tolist()) == ([[1, -9], [1, 2]], [[2, 1]])


def test_a_subclass_builds_a_beam_search_from_its_parts():
    class Own(nn.BeamSearchDecoder):
        def step(self, time, inputs, states):
            merged = inputs.reshape([self.batch_size * self.beam_size, -1])
            found = self.cell(merged, self._merge_batch_beams(states.cell_states))
            logits, kept = map(self._split_batch_beams, found)
            chosen, state = self._beam_search_step(
                time=time, logits=logits, next_cell_states=kept, beam_state=states
            )
            return chosen, state, self.embedding_fn(chosen.predicted_ids), state.finished

    parts, start = (nn.GRUCell(3, 6), 0, 1, 2, nn.Embedding(6, 3)), paddle.randn([2, 6])
    own, plain = (nn.dynamic_decode(kind(*parts), start, 4)[0] for kind in (Own, Own.__base__))
    assert own.tolist() == plain.tolist()


def test_an_empty_cache_of_another_shape_is_left_out_of_a_join():
    new = paddle.ones([2, 1, 3])
    assert paddle.concat([paddle.zeros([2, 0, 0]), new], 1).tolist() == new.tolist()
    with pytest.raises(ValueError, match="may differ only"):
        paddle.concat([paddle.zeros([2, 1, 0]), new], 1)


def test_a_transformer_finds_an_activation_that_a_library_added(monkeypatch):
    monkeypatch.setattr(F, "own_gelu", paddle.sin, raising=False)
    assert nn.TransformerEncoderLayer(2, 1, 2, activation="own_gelu").activation is paddle.sin


def test_the_scaler_tells_after_its_update_whether_it_skipped_the_step():
    layer = nn.Linear(1, 1)
    optimizer = paddle.optimizer.SGD(parameters=layer.parameters())
    with using_flag("FLAGS_amp_on_cpu", True):
        scaler = paddle.amp.GradScaler()
    for value in (np.inf, 1.0):
        optimizer.clear_grad()
        scaler.scale(layer(paddle.full([1], value)).sum()).backward()
        scaler.step(optimizer)
        scaler.update()
        assert scaler._cache_found_inf is (value != 1)


def test_a_short_permutation_leaves_the_last_axes():
    x = paddle.arange(24).reshape([2, 3, 4])
    assert x.transpose([1, 0]).tolist() == x.numpy().transpose(1, 0, 2).tolist()
    with pytest.raises(ValueError, match="each axis"):
        x.transpose([2, 1])


def test_attention_uses_the_projections_of_a_subclass():
    class Uniform(nn.MultiHeadAttention):
        def _prepare_qkv(self, query, key, value, cache=None):
            queries, keys, values = super()._prepare_qkv(query, key, value, cache)
            return queries * 0, keys, values

    layer, x = Uniform(4, 2), paddle.randn([1, 3, 4])
    expected = layer.out_proj(layer.v_proj(x).mean(1))
    np.testing.assert_allclose(layer(x)[:, 0], expected, atol=1e-5)
