"""Compares kernels with their bodies at sizes and values that the sample table is too small for.

The sizes leave part of a vector over, and cross the limits at which kernels change their method.
"""

import itertools

import numpy as np
import pytest
from sampling import check_kernels, strided

from sampan import kernels
from sampan.core import fft, linalg, ops, seed, to_tensor
from sampan.core.dtypes import as_dtype
from sampan.core.ops.creation import diagonal_grad_op
from sampan.core.ops.indexing import put_at, set_slice, slice_bounds, take_at, take_last_op
from sampan.core.ops.pad import pad_axes

HALVES = ["float16", "bfloat16"]
NUMBERS = ["float32", "float64", *HALVES, "int64", "int32"]
EDGES = [
    0.0,
    -0.0,
    1,
    -1,
    0.5,
    -0.5,
    2,
    -2,
    3,
    -3,
    2.5,
    1e-30,
    1e30,
    -1e30,
    np.inf,
    -np.inf,
    np.nan,
]


def tensor(*shape, dtype="float32", spread=9):
    values = np.random.default_rng(shape).uniform(-spread, spread, shape)
    return to_tensor(values.astype(as_dtype(dtype).numpy))


def index(size, *shape):
    return to_tensor(np.random.default_rng(shape).integers(-size, size, shape))


@pytest.mark.parametrize("dtype", NUMBERS)
def test_elementwise_ops_in_every_layout(dtype):
    shapes = [(1500,), (3, 1), (1,), (3, 1500)], [(7,), (400, 1), (400, 7), (2, 400, 7)]
    operands = [[tensor(*shape, dtype=dtype) for shape in group] for group in shapes]

    def run():
        for *others, x in operands:
            for y in (*others, x.flip(-1), x[..., :1]):
                ops.where(x > y, x * y, y - x)
            (x * 1e-9).sign(), (x * -0.0).signbit(), (x * 0.0).signbit()
            if not x.dtype.is_floating_point:
                x << x * 9, x >> x * 9
            ops.maximum(x[..., 1:], 2).clip(-3, 5).abs()

    check_kernels(run)


@pytest.mark.usefixtures("instruction_set")
@pytest.mark.parametrize(
    ("function", "reference"),
    [
        (ops.pow, np.power),
        (ops.atan2, np.arctan2),
        (ops.hypot, np.hypot),
        (ops.remainder, np.remainder),
        (ops.floor_divide, np.floor_divide),
        (ops.copysign, np.copysign),
    ],
)
def test_binary_functions_have_the_special_cases_of_c(function, reference):
    values = np.float32([*EDGES, *np.linspace(-30, 30, 47)])
    x, y = values[:, None], values
    actual = function(to_tensor(x), to_tensor(y)).numpy()
    with np.errstate(all="ignore"):
        expected = reference(x.astype("float64"), y).astype("float32")
    np.testing.assert_allclose(actual, expected, 4e-7, 1e-44)
    assert (np.signbit(actual) == np.signbit(expected))[~np.isnan(expected)].all()


@pytest.mark.usefixtures("instruction_set")
def test_exact_powers_and_logarithms_are_exact():
    for base, log, exponents in [(2, ops.log2, range(-149, 128)), (10, ops.log10, range(11))]:
        powers = base ** to_tensor(np.float32(exponents))
        assert powers.tolist() == [float(base) ** n for n in exponents]
        assert log(powers).tolist() == list(exponents)


@pytest.mark.usefixtures("instruction_set")
@pytest.mark.parametrize("dtype", ["int64", "int32"])
def test_integer_division_is_exact(dtype):
    limits = np.iinfo(dtype)
    large = [limits.min, limits.max, limits.max // 3, limits.max >> 14, limits.min >> 13]
    x = np.array([*range(-20, 20), *large], dtype)[:, None]
    y = x[x != 0]
    with np.errstate(over="ignore"):
        np.testing.assert_array_equal(to_tensor(x) // to_tensor(y), x // y)
    np.testing.assert_array_equal(to_tensor(x) % to_tensor(y), x % y)
    with pytest.raises(ZeroDivisionError):
        to_tensor(y) // to_tensor(x)


@pytest.mark.usefixtures("instruction_set")
@pytest.mark.parametrize("dtype", HALVES)
def test_half_precision_converts_as_numpy_does(dtype):
    every = np.arange(2**16, dtype="uint16").view(as_dtype(dtype).numpy)
    with np.errstate(all="ignore"):
        wide = every.astype("float32")
        np.testing.assert_array_equal(to_tensor(every).astype("float32"), wide)
        ties = wide[1:] / 2 + wide[:-1] / 2
        x = np.concatenate([wide, ties, np.nextafter(ties, 0), np.float32([65520, 1e38])])
        expected = x.astype(every.dtype).astype("float32")
    np.testing.assert_array_equal(to_tensor(x).astype(dtype).astype("float32"), expected)


@pytest.mark.parametrize("dtype", [*NUMBERS, "bool"])
def test_reductions_and_scans(dtype):
    inputs = [tensor(*shape, dtype=dtype, spread=2) for shape in [(5, 2100), (300, 3), (9, 11, 13)]]

    def run():
        for x in inputs:
            for axis in range(x.ndim):
                x.sum(axis), x.max(axis), x.min(axis), x.argmax(axis), x.argmin(axis)
                x.cumsum(axis), x.cummax(axis), x.any(axis), x.all(axis)
            x.sum([0, -1])
            if x.dtype.is_floating_point:
                x.mean(0), x.logsumexp(-1), x[:4].prod(0), x[:4].cumprod(0)

    check_kernels(run)


@pytest.mark.parametrize("length", [1, 7, 16, 50, 211, 2500])
@pytest.mark.parametrize("dtype", ["float32", "float64", "float16", "int64", "uint8"])
def test_orders_with_ties_and_nan(dtype, length):
    rng = np.random.default_rng(length)
    rows = [rng.uniform(0, 200, length), rng.integers(0, 5, length), np.ones(length)]
    if dtype.startswith("float"):
        rows += [rng.standard_normal(length), rng.choice(EDGES[:11] + EDGES[-3:], length)]
    elif dtype == "int64":
        rows += [rng.uniform(-9e18, 9e18, length)]
    x = to_tensor(np.stack(rows).astype(dtype))

    def run():
        for is_largest in (False, True):
            x.argsort(1, is_largest), x.T.argsort(0, is_largest)
            for k in {1, length // 10 + 1, length}:
                x.topk(k, 1, is_largest)
            ops.searchsorted(x.sort(1), x, right=is_largest)
        x.median(1), x.mode(1), x.argmax(1), x.T.argmin(0), x.cummin(1)
        x[-1].unique(True, True, True), x[1].unique(True, True, True, dtype="int32")

    check_kernels(run)


@pytest.mark.parametrize("dtype", ["float32", "float16", "int64"])
@pytest.mark.parametrize("axes", [(0,), (1,), (2,), (0, 1), (1, 2), (0, 2), (0, 1, 2)])
def test_gathers_and_scatters(axes, dtype):
    x = tensor(5, 6, 19, dtype=dtype)
    shapes = [(37, 31), (31,), (37, 1)]
    indices = [index(x.shape[axis], *shape) for axis, shape in zip(axes, shapes, strict=False)]

    def run():
        take_at(strided(x._array()), indices, axes)
        picked = take_last_op(x, indices, axes)
        put_at(x, indices, picked, axes), put_at(x, indices, picked, axes, True)

    check_kernels(run)


def test_equal_numbers_are_each_assigned_as_they_are():
    x, flags = ops.ones([4]), ops.zeros([2], "bool")
    for at, number in enumerate([0, -0.0, 0.0, True]):
        x[to_tensor([at])] = number
    flags[1] = 0.5
    assert (str(x.tolist()), flags.tolist()) == ("[0.0, -0.0, 0.0, 1.0]", [False, True])


@pytest.mark.parametrize("length", [1, 2, 3, 8, 101])
@pytest.mark.parametrize("side", ["left", "right"])
def test_a_search_of_any_length_finds_its_place_among_ties(length, side):
    rng = np.random.default_rng(length)
    lines, wanted = np.sort(rng.integers(0, 20, (3, length))), rng.integers(-1, 21, (3, 29))
    found = ops.searchsorted(to_tensor(lines), to_tensor(wanted), right=side == "right")
    assert found.tolist() == [
        a.searchsorted(b, side).tolist() for a, b in zip(lines, wanted, strict=True)
    ]


def test_assigning_by_indices_writes_all_or_nothing():
    x = ops.zeros([3000], "int64")
    with pytest.raises(IndexError, match="3000 is out of range"):
        x[ops.arange(3001)] = 1
    assert not x.any()
    x[ops.arange(3000)] = ops.arange(3000)
    x[x.flip(0)] = x
    assert x.tolist() == list(range(2999, -1, -1))


def test_masks_pads_and_slices():
    x = tensor(3, 70, 45)

    def run():
        for mask in (x > 0, x > 8.9, x > 9, x.flatten()):
            mask.nonzero()
        for mode in ("constant", "reflect", "replicate", "circular"):
            pad_axes(x, [(0, 0), (2, 3), (1, 4)], mode), pad_axes(x, [(1, 2), (3, 0), (0, 0)], mode)
        x.roll([1, -80, 3], [0, 1, 1]), x.tril(-3), x.triu(50), x.flip(2), x[..., 1::2].clone()
        ops.stack([x, x], -1), x.abs().astype("int64").flatten().bincount(minlength=20)
        for part in (slice(None, None, -2), slice(-80, 9, 4), slice(60, -80, -7), slice(9, 3)):
            set_slice(x, x[0, 0], *slice_bounds([1, part], 3))

    check_kernels(run)


@pytest.mark.parametrize("length", [1, 2, 6, 35, 64, 74, 90, 124, 400])
def test_fourier_transforms(length):
    x = tensor(19, length, 11)

    def run():
        fft.ifft(fft.fft(x, axis=1), axis=1), fft.fft(x.swapaxes(1, 2), norm="ortho")
        fft.irfft(fft.rfft(x, axis=1) * (1 + 2j), length, 1).abs()

    check_kernels(run)


@pytest.mark.parametrize("size", [1, 5, 33])
def test_distances_and_small_systems(size):
    x, y = tensor(2, 1, 21, size), tensor(3, 37, size)

    def run():
        ops.cdist(x, y), ops.cdist(x, y, 1)
        linalg.inv(y[:, :size]), linalg.solve(y[:, :size], x.swapaxes(-1, -2))

    check_kernels(run)


def test_close_points_far_from_the_origin_keep_their_distance():
    x = to_tensor(np.float32([[4096, 4096]]))
    assert ops.cdist(x, x + to_tensor([3.0, 4.0]) / 1024).item() == 5 / 1024


def test_results_do_not_depend_on_the_number_of_threads():
    x, rows = tensor(700, 130), index(700, 3000)
    original, results = kernels.get_num_threads(), []
    try:
        for count in (1, 3):
            kernels.set_num_threads(count)
            seed(1)
            found = [ops.randn([300, 301]), x.index_add(rows, 0, x[rows]), x.cumsum(0), x.sort(0)]
            found += [x[x > 0], x.astype("bfloat16").sum(0), x.T[:, rows], fft.rfft(x), x.sin()]
            results.append([each._array().tobytes() for each in found])
    finally:
        kernels.set_num_threads(original)
    assert results[0] == results[1]


@pytest.mark.usefixtures("instruction_set")
@pytest.mark.parametrize("shape", [(4096,), (2, 4410), (31**3,), (5, 3 * 2**14)])
def test_long_signals_are_transformed_to_the_precision_of_float32(shape):
    x = tensor(*shape) + 1j * tensor(*shape).flip(-1)
    for ours, reference in [(fft.fft, np.fft.fft), (fft.ifft, np.fft.ifft)]:
        expected = reference(x.numpy().astype("complex128"))
        assert np.linalg.norm(ours(x).numpy() - expected) < 3e-7 * np.linalg.norm(expected)


@pytest.mark.parametrize("size", [1, 6, 19, 64])
def test_matrix_exponentials_and_permutations(size):
    x = tensor(3, size, size, dtype="float64", spread=1)

    def run():
        for each in (x, x.astype("float32").swapaxes(1, 2), x * 1e-3, x * 0, x * np.nan):
            linalg.matrix_exp(each)
        linalg.lu_unpack(*linalg.lu(x[..., : size // 2 + 1]))

    check_kernels(run)


@pytest.mark.parametrize("dtype", ["int64", "int32"])
def test_ranges_between_tensors_and_common_divisors(dtype):
    limits = np.iinfo(dtype)
    x = to_tensor(np.array([*range(-13, 14), limits.min, limits.max], dtype))

    def run():
        ops.gcd(x[:, None], x)
        for bounds in [(0, 9, 1), (-7, 8, 5), (8, -7, -4), (3, 3, 1), (5, 1, 2), (1, 5, -2)]:
            tensors = to_tensor(bounds, dtype).unbind()
            ops.arange(*tensors), ops.arange(*tensors, "float32"), ops.arange(*tensors, "int32")

    check_kernels(run)


@pytest.mark.usefixtures("instruction_set")
def test_logspace_hits_whole_powers():
    assert ops.logspace(0, 10, 1001)[::100].tolist() == [10.0**n for n in range(11)]
    assert ops.logspace(0, 3, 4, -2).tolist() == [1, -2, 4, -8]
    assert ops.logspace(-1000, 1000, 3).tolist() == [0, 1, np.inf]


def test_running_logarithms_and_scattered_extremes_of_special_values():
    x = to_tensor(np.random.default_rng(0).choice(np.float32(EDGES), (300, 4)))
    places = index(4, 300, 4)

    def run():
        x.logcumsumexp(1), x.T.clone().logcumsumexp(0), tensor(3, 900).logcumsumexp(1)
        for reduce in ("amax", "amin", "mul"):
            ops.put_along_axis(x, places, x.flip(0), 1, reduce)

    check_kernels(run)


def test_the_gradient_of_diagonals():
    x = tensor(4, 5, 6)

    def run():
        for place in [(0, 0, 1), (2, -1, 0), (-3, 1, 2), (5, 0, -1), (9, 0, 1)]:
            diagonal_grad_op(x.diagonal(*place), x, *place)

    check_kernels(run)


def test_threads_agree_on_which_picks_were_overwritten():
    x, original = tensor(300, 200), kernels.get_num_threads()
    rows, columns = ops.arange(300)[:, None], index(200, 300, 190)
    kernels.set_num_threads(3)
    try:
        check_kernels(
            lambda: [take_last_op(x, [each, columns], (0, 1)) for each in (rows, columns)]
        )
    finally:
        kernels.set_num_threads(original)


@pytest.mark.usefixtures("instruction_set")
def test_int64_becomes_the_nearest_float32_at_any_size():
    for extra in (0, 2**31 - 1, 2**31, -(2**31) - 1, 2**62 + 1, -(2**63)):
        values = np.array([*range(-20, 20), extra, 2**24 + 1])
        assert to_tensor(values).astype("float32").tolist() == values.astype("float32").tolist()


@pytest.mark.usefixtures("instruction_set")
@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("name", ["floor", "ceil", "trunc"])
def test_rounding_keeps_the_sign_of_zero(name, dtype):
    values = np.array([*EDGES, 0.3, -0.3, 2**23 - 0.5, 0.5 - 2**23], dtype)
    found, wanted = getattr(ops, name)(to_tensor(values)).numpy(), getattr(np, name)(values)
    np.testing.assert_array_equal(found, wanted)
    assert np.signbit(found[found == 0]).tolist() == np.signbit(wanted[wanted == 0]).tolist()


@pytest.mark.usefixtures("instruction_set")
@pytest.mark.parametrize("dtype", ["float32", "float16", "float64", "uint8"])
def test_copies_whose_rows_are_whole_pages_apart(dtype):
    values = np.random.default_rng(0).integers(0, 250, (70, 1024)).astype(dtype)
    x = to_tensor(values)
    np.testing.assert_array_equal(x[:, 3:].T.clone().numpy(), values[:, 3:].T)
    np.testing.assert_array_equal(x.flip(0).T.clone().numpy(), values[::-1].T)
    for shift in (1, 7, 9):
        np.testing.assert_array_equal(x.roll(shift).numpy(), np.roll(values, shift))


@pytest.mark.parametrize("dtype", ["float32", "bfloat16", "int32"])
@pytest.mark.parametrize("order", list(itertools.permutations(range(3))))
def test_reductions_of_transposed_views(order, dtype):
    x = tensor(5, 9, 21, dtype=dtype)[:, None, 1:].transpose([(0, 2, 3)[i] for i in order] + [1])

    def run():
        for axes in ([0], [1], [2], [0, 2], [1, 2, 3], None):
            x.sum(axes), x.max(axes, keepdim=True), x.flip(1).min(axes)

    check_kernels(run)
