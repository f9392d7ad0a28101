import numpy as np
import pytest
from sampling import assert_close

from sampan import kernels
from sampan.core import ops, to_tensor
from sampan.core.ops.matmul import linear


@pytest.mark.parametrize(
    ("function", "shapes", "message"),
    [
        (ops.matmul, [[3, 7], [11, 2]], r"columns of x \(7\) must equal the rows of y \(11\)"),
        (ops.matmul, [[2, 3, 4], [5, 4, 2]], "cannot be broadcast"),
        (ops.matmul, [[], [3]], "needs a dimension"),
        (ops.bmm, [[1, 3, 4], [5, 4, 2]], "first sizes must be equal"),
        (ops.mv, [[3, 4], [4, 1]], "vec has shape"),
        (ops.dot, [[3], [4]], "must be the same"),
        (linear, [[3, 4], [5, 2]], "as many rows"),
        (linear, [[3, 4], [4, 2], [3]], "bias has shape"),
    ],
)
def test_shapes_that_do_not_fit_are_named(function, shapes, message):
    with pytest.raises(ValueError, match=message):
        function(*map(ops.ones, shapes))


def test_mixed_dtypes_and_unknown_activations_are_refused():
    x = ops.ones([2, 2])
    with pytest.raises(ValueError, match="x is float32 and y is float64"):
        x @ x.astype("float64")
    with pytest.raises(ValueError, match="activation is 'tanh'"):
        linear(x, x, None, "tanh")


def random_view(rng, rows, columns):
    """Return a matrix that may be transposed, reversed or spaced out in memory."""
    steps = rng.choice([1, 1, 1, 2, -1], 2).tolist()
    shape = [rows * abs(steps[0]), columns * abs(steps[1])]
    is_transposed = rng.random() < 0.5
    whole = to_tensor(rng.standard_normal(shape[:: -1 if is_transposed else 1], np.float32))
    return (whole.T if is_transposed else whole)[:: steps[0], :: steps[1]]


@pytest.mark.parametrize("threads", [1, 3])
def test_products_of_random_sizes_and_strides(threads):
    rng, original = np.random.default_rng(threads), kernels.get_num_threads()
    kernels.set_num_threads(threads)
    try:
        for _ in range(200):
            m, k, n = np.exp(rng.uniform(0, 6.5, 3)).astype(int).tolist()
            x, y, bias = random_view(rng, m, k), random_view(rng, k, n), random_view(rng, 1, n)[0]
            expected = x.numpy().astype(float) @ y.numpy()
            assert_close(x @ y, expected, "float32", 10, f"{m}x{k}x{n}")
            assert_close(linear(x, y, bias), expected + bias.numpy(), "float32", 10)
    finally:
        kernels.set_num_threads(original)


@pytest.mark.parametrize(
    ("rows", "depth", "width"),
    [(96, 1, 17), (203, 2, 50), (1001, 50, 50), (777, 13, 97), (6200, 1, 3), (600, 128, 128)],
)
def test_tall_batches_and_small_weights_on_any_threads(rows, depth, width):
    rng, original = np.random.default_rng(rows), kernels.get_num_threads()
    shapes = [(rows, depth), (depth, width), (width,), (rows, width)]
    x, w, bias, dy = (rng.standard_normal(shape, np.float32) for shape in shapes)
    expected = [x.astype(float) @ w + bias, dy.astype(float) @ w.T, x.T.astype(float) @ dy]
    x, w, bias, dy = map(to_tensor, (x, w, bias, dy))
    weight_gradients = []
    try:
        for threads in (1, 3):
            kernels.set_num_threads(threads)
            results = [linear(x, w, bias), dy @ w.T, x.T @ dy]
            for result, reference in zip(results, expected, strict=True):
                assert_close(result, reference, "float32", 30)
            weight_gradients.append(results[-1].tolist())
    finally:
        kernels.set_num_threads(original)
    assert rows < 512 or weight_gradients[0] == weight_gradients[1]


@pytest.mark.parametrize(("depth", "width"), [(3, 300), (8, 512), (77, 1001), (1030, 700)])
def test_one_row_times_a_wide_matrix(depth, width):
    rng = np.random.default_rng(depth)
    x, bias = random_view(rng, 1, depth), random_view(rng, 1, width)[0]
    weight = rng.standard_normal([depth, width], np.float32)
    weight[-1, 5] = np.inf
    expected = x.numpy().astype(float) @ weight
    weight = to_tensor(weight)
    assert_close(x @ weight, expected, "float32", 10)
    assert_close(ops.matmul(weight, x, True, True), expected.T, "float32", 10)
    rectified = np.maximum(expected + bias.numpy(), 0)
    assert_close(linear(x, weight, bias, "relu"), rectified, "float32", 10)


@pytest.mark.parametrize(("rows", "depth"), [(49, 33), (99, 256), (149, 515)])
@pytest.mark.parametrize("width", [40, 1101])
def test_transposed_left_operands_of_several_bands(rows, depth, width, instruction_set):
    rng = np.random.default_rng(rows)
    x, y = (rng.standard_normal([depth, size], np.float32) for size in (rows, width))
    product = ops.matmul(to_tensor(x), to_tensor(y), transpose_x=True)
    assert_close(product, x.T.astype(float) @ y, "float32", 10)


@pytest.mark.parametrize("depth", [4096, 8193, 100_003])
def test_long_rows_times_a_vector_keep_their_precision(depth, instruction_set):
    rng = np.random.default_rng(depth)
    x, vector = rng.random([11, depth], np.float32), rng.random(depth, np.float32)
    product = ops.mv(to_tensor(x), to_tensor(vector))
    np.testing.assert_allclose(product.numpy(), x.astype(float) @ vector, rtol=1e-6)


@pytest.mark.parametrize("dtype", ["float16", "bfloat16"])
def test_half_precision_products_at_any_strides(dtype):
    rng = np.random.default_rng(0)

    def operand(rows, columns):
        # Small integers, whose products and sums are exact.
        is_transposed, steps = rng.random() < 0.5, rng.choice([1, 1, 2, -1], 2).tolist()
        shape = (columns, rows) if is_transposed else (rows, columns)
        whole = to_tensor(rng.integers(-2, 3, (2, 2 * shape[0], 2 * shape[1]))).astype(dtype)
        part = whole[:, :: steps[0], :: steps[1]][:, : shape[0], : shape[1]]
        return part.mT if is_transposed else part

    for rows, depth, columns in rng.choice([1, 1, 2, 5, 19], (300, 3)).tolist():
        x, y = operand(rows, depth), operand(depth, columns)
        expected = x.astype("float64").numpy() @ y.astype("float64").numpy()
        np.testing.assert_array_equal((x @ y).astype("float64").numpy(), expected)
