"""The random state, and the samplers' edge cases. The sample table checks their distributions."""

import collections
import itertools
import math
import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from sampan.core import get_rng_state, ops, seed, set_rng_state, to_tensor
from sampan.core.ops.nn.dropout import dropout
from sampan.core.ops.random import truncated_normal
from sampan.core.random import next_key

N = 20_000


@pytest.fixture(autouse=True)
def _seeded():
    seed(7)


def draw_keys(count):
    return [tuple(next_key().tolist()) for _ in range(count)]


def test_a_seed_fixes_the_draws():
    first = ops.rand([5]).tolist()
    assert ops.rand([5]).tolist() != first
    assert seed(7).initial_seed() == 7
    assert ops.rand([5]).tolist() == first


def test_neighbouring_seeds_share_no_words():
    words = []
    for value in range(20):
        seed(value)
        words += itertools.chain(*draw_keys(20))
    assert len(set(words)) == len(words)


def test_a_pickled_state_resumes_the_draws():
    ops.randn([3])
    saved, expected = pickle.dumps(get_rng_state()), draw_keys(3)
    seed(8)
    set_rng_state(pickle.loads(saved))
    assert draw_keys(3) == expected


def test_threads_share_out_one_sequence():
    expected = draw_keys(2000)
    seed(7)
    with ThreadPoolExecutor(4) as pool:
        assert sorted(itertools.chain(*pool.map(draw_keys, [500] * 4))) == sorted(expected)


def test_a_seed_argument_leaves_the_state_alone():
    state = get_rng_state()
    assert ops.uniform([4], seed=3).tolist() == ops.zeros([4]).uniform_(seed=3).tolist()
    assert get_rng_state() == state


def test_importing_and_seeding_do_not_load_numpy_random():
    code = (
        "import sys, numpy; before = 'numpy.random' in sys.modules; import sampan.core;"
        "sampan.core.seed(1); assert ('numpy.random' in sys.modules) == before"
    )
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


def weights(rows):
    return to_tensor([[1.0, 0.0, 3.0, 4.0]]).expand([rows, 4])


def test_every_permutation_is_as_likely():
    counts = collections.Counter(tuple(ops.randperm(3).tolist()) for _ in range(1200))
    assert counts.keys() == set(itertools.permutations(range(3)))
    assert min(counts.values()) > 150


@pytest.mark.parametrize("dtype", ["float16", "bfloat16", "float32", "float64"])
def test_rounding_never_reaches_the_excluded_end(dtype):
    draws = ops.uniform([N], dtype, 1000, 1024)
    assert draws.dtype.label == dtype
    assert 1000 <= min(draws.tolist()) <= max(draws.tolist()) < 1024


@pytest.mark.parametrize("shape", [[], [2, 0], [2, 3]])
@pytest.mark.parametrize(
    "sample",
    [
        ops.rand,
        ops.randn,
        truncated_normal,
        lambda shape: ops.randint(5, shape=shape),
        lambda shape: ops.bernoulli(ops.rand(shape)),
        lambda shape: ops.poisson(ops.rand(shape)),
        lambda shape: ops.zeros(shape).exponential_(),
    ],
)
def test_draws_take_any_shape(sample, shape):
    assert sample(shape).shape == shape


@pytest.mark.parametrize(
    ("call", "error", "words"),
    [
        (lambda: seed(1.5), TypeError, "integer"),
        (lambda: set_rng_state([]), ValueError, "one state"),
        (lambda: set_rng_state(["state"]), TypeError, "GeneratorState"),
        (lambda: ops.rand([-1]), ValueError, "rand: shape"),
        (lambda: ops.rand([1], "int32"), TypeError, "int32"),
        (lambda: ops.uniform([1], min=1, max=0), ValueError, "max - min"),
        (lambda: ops.uniform([1], "float16", 0, 1e6), ValueError, "float16"),
        (lambda: ops.normal(0, -1, [1]), ValueError, "std is -1"),
        (lambda: ops.normal(), ValueError, "shape"),
        (lambda: truncated_normal([1], low=1, high=1), ValueError, "bound"),
        (lambda: truncated_normal([1], math.nan), ValueError, "mean is nan"),
        (lambda: ops.randint(3, 3), ValueError, "less than high"),
        (lambda: ops.randint(0, 2**40, dtype="int32"), ValueError, "out of range for int32"),
        (lambda: ops.randperm(-1), ValueError, "n is -1"),
        (lambda: ops.bernoulli(ops.full([1], 2)), ValueError, "probability.* 2.0"),
        (lambda: ops.poisson(ops.full([1], math.nan)), ValueError, "rate.* nan"),
        (lambda: ops.multinomial(weights(1), 4), ValueError, "3 positive weights"),
        (lambda: ops.multinomial(ops.zeros([2])), ValueError, "0 positive weights"),
        (lambda: ops.multinomial(-weights(1)), ValueError, "weight.* -1.0"),
        (lambda: ops.zeros([1]).exponential_(0), ValueError, "lam is 0"),
    ],
)
def test_bad_arguments_are_refused(call, error, words):
    with pytest.raises(error, match=words):
        call()


def test_each_seed_and_draw_has_its_own_dropout_mask():
    masks = set()
    for number in range(3):
        seed(number)
        masks |= {tuple(dropout(ops.ones([64]), next_key(), 0.5, 1.0).tolist()) for _ in range(4)}
    assert len(masks) == 12
