"""The real CuPy and NVRTC, over a driver that runs nothing. Values mean nothing here."""

import contextlib
import re

import cupy
import pytest
import step_costs
import stub_driver
from cupy_backends.cuda.libs import nvrtc as compiler
from device_table import TABLE
from sampling import each_row

import paddle
from sampan.core import to_tensor
from sampan.core.dtypes import DType
from sampan.cuda import nvrtc

# The constants that each file is compiled with, beside T.
FILES = {
    "attention.cu": {"kPack": 4},
    "batch_norm.cu": {"kPack": 4},
    "convolution.cu": {},
    "layer_norm.cu": {"kPack": 4},
    "pooling.cu": {},
    "reduction.cu": {
        "Total": DType.FLOAT32,
        "Result": DType.FLOAT16,
        "kPack": 4,
        "kKind": 0,
        "kIsLogical": 0,
    },
    "rnn.cu": {"kGates": 4, "kSaved": 7, "kIsRelu": 0},
    "softmax.cu": {"kPack": 4},
}
# Bodies whose own checks fail on the values here.
_OF_VALUES = ValueError, IndexError, ZeroDivisionError, OverflowError, MemoryError
_CUPYS_REFUSALS = "Wrong type|Unsupported|not supported|Implicit conversion|only supports"
_checked = set()


def compile_cleanly(source, *options):
    program = compiler.createProgram(nvrtc.whole(source), "kernels.cu", (), ())
    try:
        compiler.compileProgram(program, [*nvrtc.OPTIONS, *options])
    finally:
        assert compiler.getProgramLog(program) == "", source
        compiler.destroyProgram(program)


def check_source(source):
    # Loading and storing are the same for every op, so one kernel stands for those that differ
    # only in that.
    text = re.sub("BFloat16|Half", "float", source)
    computing = re.sub(r"(?m)^.*(given_|pack_|kPack =|kRank =).*$", "", text)
    key = computing, frozenset(re.findall(r"<([\w ]+)> given_", text))
    if key not in _checked:
        _checked.add(key)
        # This stops at PTX, and does not optimize. The files are compiled in full below.
        compile_cleanly(source, "-arch=compute_75", "--Ofast-compile=max")


@pytest.fixture
def zeroed():
    """Without the pool every result is zeros, and no size comes of stale memory."""
    with cupy.cuda.using_allocator(None):
        yield


@pytest.fixture
def sources(monkeypatch):
    """Compile with NVRTC whatever the test has generated."""
    made, function = set(), nvrtc.function
    monkeypatch.setattr(nvrtc, "function", lambda *given: made.add(given[0]) or function(*given))
    yield
    for source in made:
        check_source(source)


@pytest.mark.parametrize(
    ("dtype", "architecture"), [(DType.FLOAT16, "sm_75"), (DType.BFLOAT16, "sm_90")]
)
@pytest.mark.parametrize("name", sorted(path.name for path in nvrtc.SOURCES.glob("*.cu")))
def test_a_file_compiles_without_warnings(name, dtype, architecture):
    compile_cleanly(nvrtc.source(name, T=dtype, **FILES[name]), f"-arch={architecture}")


# From 14.3, CuPy offers an FFT to nvmath first, which finds no cuFFT either.
@pytest.mark.filterwarnings("ignore:nvmath-python rejected this FFT")
# A rejection sampler never gets the values that it waits for.
@each_row({name: row for name, row in TABLE.items() if "truncated_normal" not in name})
def test_cupy_takes_the_calls(sample, gpu, sources, zeroed):
    for dtype in sample.dtypes:
        tensors = [to_tensor(array) for _, array in sample.arrays(dtype)]
        try:
            sample.call(sample.function, tensors)
        except ImportError as error:
            if not re.search("libcufft|libcusolver", str(error)):
                raise
            pytest.skip("Here CuPy links cuFFT or cuSOLVER, which the stub cannot replace.")
        except _OF_VALUES as error:
            if re.search(_CUPYS_REFUSALS, str(error)):
                raise
        with contextlib.suppress(*_OF_VALUES):
            gpu.backend.synchronize(gpu._device)


@pytest.mark.parametrize("row", step_costs.LIMITS, ids=str)
def test_a_step_keeps_to_its_launches_and_never_waits(row, gpu, sources):
    assert step_costs.misses_of(row, step_costs.measure_step(row)[0]) == []


def test_cupy_captures_and_replays_a_plan(gpu):
    layers = [paddle.nn.Linear(4, 4) for _ in range(12)]
    model = paddle.jit.to_static(
        paddle.nn.Sequential(*layers, paddle.nn.Dropout()), full_graph=True
    )
    with paddle.no_grad():
        # They are all alive, so each has an address of its own whatever the pool held before.
        *earlier, x = (paddle.ones([2, 4]) for _ in range(6))
        for each in earlier:
            model(each)
        with stub_driver.counting() as costs:
            model(x)
    assert (costs.library_calls, costs.waits) == (1, 0)
    assert costs.launches <= 4
