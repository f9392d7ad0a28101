import numpy as np
import pytest
from scipy.special import erf, softmax

from sampan import nn
from sampan.core import ops, seed, to_tensor
from sampan.nn import functional as F

ACTIVATIONS = {
    "relu": lambda x: np.maximum(x, 0),
    "gelu": lambda x: x * (1 + erf(x / 2**0.5)) / 2,
    "tanh": np.tanh,
}


def scrambled(layer):
    """Give biases and norms values that a mistake would show in."""
    seed(0)
    for parameter in layer.parameters():
        nn.initializer.Uniform()(parameter)
    return layer.eval()


def close(actual, expected):
    np.testing.assert_allclose(actual, expected, rtol=1e-4, atol=1e-4)


def dense(layer, x):
    return x @ layer.weight.numpy() + layer.bias.numpy()


def norm(layer, x):
    standard = (x - x.mean(-1, keepdims=True)) / np.sqrt(x.var(-1, keepdims=True) + 1e-5)
    return standard * layer.weight.numpy() + layer.bias.numpy()


def attend(layer, query, key, value, mask=0):
    pairs = [(layer.q_proj, query), (layer.k_proj, key), (layer.v_proj, value)]
    q, k, v = (np.stack(np.split(dense(*pair), layer.num_heads, -1), 1) for pair in pairs)
    weights = softmax(q @ k.swapaxes(2, 3) / q.shape[-1] ** 0.5 + mask, -1)
    return dense(layer.out_proj, np.concatenate((weights @ v).swapaxes(0, 1), -1)), weights


def transform(layer, activation, x, mask, memory=None, memory_mask=0):
    blocks = [
        lambda x: attend(layer.self_attn, x, x, x, mask)[0],
        lambda x: attend(layer.cross_attn, x, memory, memory, memory_mask)[0],
        lambda x: dense(layer.linear2, ACTIVATIONS[activation](dense(layer.linear1, x))),
    ]
    for number, block in enumerate(blocks[::2] if memory is None else blocks, 1):
        own = getattr(layer, f"norm{number}")
        x = x + block(norm(own, x)) if layer.normalize_before else norm(own, x + block(x))
    return x


@pytest.mark.parametrize("dtype", ["bool", "int64", "float32"])
def test_attention_matches_numpy(dtype):
    layer = scrambled(nn.MultiHeadAttention(6, 2, 0.5, kdim=3, vdim=5, need_weights=True))
    inputs = [ops.randn(shape) for shape in ([2, 3, 6], [2, 4, 3], [2, 4, 5])]
    visible = np.array([[1, 1, 0, 1], [0, 1, 1, 0]])[:, None, None]
    added = np.where(visible, 0, -np.inf)
    results = layer(*inputs, to_tensor(added if dtype == "float32" else visible, dtype))
    for result, expected in zip(results, attend(layer, *map(np.array, inputs), added), strict=True):
        close(result, expected)


def test_a_query_with_every_key_hidden_gives_no_nan():
    x = ops.ones([1, 2, 1, 4])
    close(F.scaled_dot_product_attention(x, x, x, ops.zeros([2, 2], "bool")), x)


def test_dropout_applies_to_the_weights_in_training():
    _, weights = nn.MultiHeadAttention(2, 1, 0.5, need_weights=True)(ops.ones([1, 8, 2]))
    assert set(np.round(weights.numpy().ravel(), 4)) == {0, 0.25}
    x = ops.ones([1, 8, 1, 2])
    assert not F.scaled_dot_product_attention(x, x, x, dropout_p=1).numpy().any()
    close(F.scaled_dot_product_attention(x, x, x, dropout_p=1, training=False), x)


@pytest.mark.parametrize("activation", ACTIVATIONS)
@pytest.mark.parametrize("before", [False, True])
def test_the_transformer_matches_numpy(activation, before):
    model = scrambled(nn.Transformer(6, 2, 2, 2, 7, activation=activation, normalize_before=before))
    src, tgt = ops.randn([2, 4, 6]), ops.randn([2, 3, 6])
    masks = ops.randn([4, 4]), model.generate_square_subsequent_mask(3), ops.randn([3, 4])
    src_mask, tgt_mask, memory_mask = map(np.array, masks)
    memory, expected = src.numpy(), tgt.numpy()
    for layer in model.encoder.layers:
        memory = transform(layer, activation, memory, src_mask)
    memory = norm(model.encoder.norm, memory)
    for layer in model.decoder.layers:
        expected = transform(layer, activation, expected, tgt_mask, memory, memory_mask)
    output = model(src, tgt, *masks)
    close(output, norm(model.decoder.norm, expected))


def test_decoding_step_by_step_equals_decoding_under_a_causal_mask():
    model = scrambled(nn.Transformer(6, 2, 2, 2, 7))
    memory, x, causal = (
        ops.randn([2, 4, 6]),
        ops.randn([2, 3, 6]),
        ops.tril(ops.ones([3, 3], "bool")),
    )
    for stack, extra in [(model.encoder, []), (model.decoder, [memory])]:
        whole, cache = stack(x, *extra, causal), stack.gen_cache(memory)
        for step in range(3):
            output, cache = stack(x[:, step : step + 1], *extra, cache=cache)
            close(output[:, 0], whole[:, step])


def test_a_stack_makes_fresh_layers_with_paddles_keys():
    first = nn.TransformerEncoderLayer(4, 2, 8, bias_attr=[False, None])
    encoder = nn.TransformerEncoder(first, 2)
    assert encoder.layers[0] is first
    assert encoder.layers[1].linear1.weight.tolist() != first.linear1.weight.tolist()
    assert list(encoder.layers[1].state_dict()) == [
        *(f"self_attn.{name}_proj.weight" for name in ["q", "k", "v", "out"]),
        *(f"{a}.{b}" for a in ["linear1", "linear2", "norm1", "norm2"] for b in ["weight", "bias"]),
    ]


def test_a_hook_on_the_first_linear_sees_it_before_the_activation():
    layer, x, seen = scrambled(nn.TransformerEncoderLayer(4, 2, 8)), ops.randn([1, 3, 4]), []
    fused = layer(x)
    layer.linear1.register_forward_post_hook(lambda _, inputs, output: seen.append(output))
    close(layer(x), fused)
    assert seen[0].numpy().min() < 0


X, HEADS = ops.ones([2, 3, 4]), ops.ones([2, 3, 4, 5])


@pytest.mark.parametrize(
    ("action", "error", "message"),
    [
        (lambda: nn.MultiHeadAttention(5, 2), ValueError, "embed_dim is 5 and num_heads is 2"),
        (lambda: nn.MultiHeadAttention(4, 2)(X[0]), ValueError, r"query has shape \[3, 4\]"),
        (lambda: nn.MultiHeadAttention(4, 2)(X, attn_mask=X), ValueError, "attn_mask has shape"),
        (lambda: nn.MultiHeadAttention(4, 2)(X, cache=(X, X)), TypeError, "gen_cache"),
        (lambda: nn.TransformerEncoderLayer(4, 2, 8, activation="x"), ValueError, "'x'"),
        (lambda: nn.TransformerDecoderLayer(4, 2, 8, bias_attr=[None]), ValueError, "3 blocks"),
        (lambda: F.scaled_dot_product_attention(HEADS, X, X), ValueError, "each must be"),
        (lambda: F.scaled_dot_product_attention(X, X, X[:1]), ValueError, "key and value may"),
        (lambda: F.scaled_dot_product_attention(X[:, :2], X, X), ValueError, "a multiple of"),
    ],
)
def test_misuse_is_named(action, error, message):
    with pytest.raises(error, match=message):
        action()
