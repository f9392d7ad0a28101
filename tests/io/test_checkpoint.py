import collections
import datetime
import decimal
import fractions
import functools
import io as streams
import pathlib
import pickle
import struct
import types
import uuid

import numpy as np
import pytest

from sampan import io
from sampan.core import DType, ops, to_tensor
from sampan.io import checkpoint as _objects
from sampan.io.safe_pickle import unpickler as _unpickling

WEIGHT = np.arange(600, dtype="float32").reshape(20, 30)
DTYPES = [
    "bool",
    "uint8",
    "int8",
    "int16",
    "int32",
    "int64",
    "float16",
    "bfloat16",
    "float32",
    "float64",
    "complex64",
]


def round_trip(obj, *options, **settings):
    file = streams.BytesIO()
    io.save(obj, file, *options, **settings)
    file.seek(0)
    return io.load(file)


@pytest.mark.parametrize("settings", [{"protocol": 2}, {"protocol": 3}, {}, {"safetensors": True}])
def test_state_dicts_keep_dtypes_shapes_and_values(settings):
    state = {name: to_tensor(WEIGHT % 5).astype(name).t() for name in DTYPES[:-1]}
    state |= {"scalar": to_tensor(2.5), "empty": ops.zeros([0, 3])}
    loaded = round_trip(state, **settings)
    assert loaded.keys() == state.keys()
    for key, x in state.items():
        assert (loaded[key].dtype, loaded[key].shape) == (x.dtype, x.shape)
        assert loaded[key].tolist() == x.tolist()
        loaded[key].zero_()


def test_nests_keep_tensors_and_arrays_apart():
    x = to_tensor(WEIGHT)
    x.name = "w"
    plain = {
        "set": {1},
        "bytes": b"\xff" * 300,
        "range": range(3),
        "complex": 1j,
        "text": "é" * 300,
    }
    for protocol in (2, 4):
        nest = [collections.OrderedDict(x=x), (WEIGHT, np.float32(2)), plain]
        named, (array, scalar), others = round_trip(nest, protocol)
        assert (named["x"].name, named["x"].tolist()) == ("w", WEIGHT.tolist())
        assert (type(array), type(scalar), others) == (np.ndarray, np.float32, plain)


def test_python_and_numpy_alone_read_a_state_dict(tmp_path):
    io.save({"w": to_tensor(WEIGHT)}, tmp_path / "权重")
    np.testing.assert_array_equal(pickle.loads((tmp_path / "权重").read_bytes())["w"], WEIGHT)


@pytest.mark.parametrize("array", [np.asfortranarray(WEIGHT), WEIGHT.astype(">f4"), WEIGHT])
def test_numpys_own_pickles_load(array):
    for protocol in range(2, 6):
        loaded = io.load(streams.BytesIO(pickle.dumps({"w": array}, protocol)))
        assert loaded["w"].tolist() == WEIGHT.tolist()


def test_protocol_5_keeps_the_order_of_axes():
    array = WEIGHT.reshape(4, 5, 30).transpose(1, 2, 0)
    assert io.load(streams.BytesIO(pickle.dumps(array, 5))).tolist() == array.tolist()


def test_scalars_name_nothing_that_numpy_1_lacks():
    io.save([np.float32(1), np.True_, np.datetime64("2020"), np.ones(1)], file := streams.BytesIO())
    assert b"_core" not in file.getvalue()
    assert pickle.loads(file.getvalue())[:3] == [1, True, np.datetime64("2020")]


def test_only_repeats_make_a_tuple_too_large(monkeypatch):
    monkeypatch.setattr(_unpickling, "_REPEATED_ITEMS", 100)
    flat = tuple(range(1000))
    assert round_trip([(flat, 1)]) == [(flat, 1)]
    with pytest.raises(io.DamagedFileError, match="too large"):
        io.load(streams.BytesIO(pickle.dumps((flat,) * 10)))


def test_large_arrays_are_cut_and_joined(monkeypatch):
    monkeypatch.setattr(_objects, "_LARGEST_PIECE", 1000)
    io.save({"w": to_tensor(WEIGHT)}, file := streams.BytesIO(), 2)
    assert "w@@.2" in pickle.loads(file.getvalue())
    assert io.load(streams.BytesIO(file.getvalue()))["w"].tolist() == WEIGHT.tolist()


def test_one_tensor_as_a_stream():
    assert round_trip(to_tensor(WEIGHT), use_binary_format=True).tolist() == WEIGHT.tolist()


HARMLESS = [
    DType.BFLOAT16,
    to_tensor(1).place,
    collections.defaultdict(list, a=[1]),
    collections.defaultdict(int, a=1),
    collections.defaultdict(set, a={1}),
    collections.Counter("aab"),
    collections.deque([1, 2], 5),
    pathlib.Path("/data/train"),
    pathlib.PureWindowsPath("c:/data"),
    datetime.datetime(2020, 1, 2, 3, tzinfo=datetime.timezone.utc),
    datetime.date(2020, 1, 2),
    datetime.time(1, 2),
    datetime.timedelta(1, 2),
    decimal.Decimal("1.50"),
    fractions.Fraction(1, 3),
    uuid.UUID(int=7),
    types.SimpleNamespace(rate=0.1),
    np.dtype("float32"),
    np.dtype(">i2"),
    np.float32,
    np.bool_,
    np.float16(0.1),
    np.uint64(2**63),
    np.complex64(1j),
    np.longdouble(1) / 3,
    np.str_("text"),
    list(range(-70_000, 70_000, 1000)) + [0.5, None, True] * 9 + ["end"],
    np.datetime64("2020-01-02"),
    np.timedelta64(3, "2s"),
    np.array(["2020-01"], "datetime64[M]"),
    np.ones(1, np.longdouble),
    [(1,), np.dtype("int8"), True, "text" * 100],
    [str, ...],
]


@pytest.mark.parametrize("protocol", [2, 3, 4])
@pytest.mark.parametrize("value", HARMLESS, ids=lambda value: type(value).__name__)
def test_harmless_values_come_back(value, protocol):
    loaded = round_trip({"value": value}, protocol)["value"]
    assert (type(loaded), repr(loaded)) == (type(value), repr(value))
    assert loaded == value


def test_a_shape_is_saved_as_a_list():
    io.save([to_tensor(WEIGHT).shape], file := streams.BytesIO())
    assert b"sampan" not in file.getvalue()
    assert io.load(streams.BytesIO(file.getvalue())) == [[20, 30]]


def looped():
    nest = []
    nest.append(nest)
    return nest


@pytest.mark.parametrize(
    ("value", "reason"),
    [
        (np.zeros(2, "i4,f4"), "dtype 'V8'"),
        # NumPy 1 cannot make such an array.
        *([(np.zeros([1] * 33), "33 dimensions")] if np.__version__ >= "2" else []),
        (looped(), "contains itself"),
        (functools.reduce(lambda nest, _: [nest], range(70), []), "nests deeper"),
        ({to_tensor(1): 2}, "unhashable"),
        ("text".upper, "a method"),
    ],
    ids=lambda each: each if isinstance(each, str) else "",
)
def test_what_could_never_load_is_not_saved(value, reason, tmp_path):
    io.save("old", path := tmp_path / "saved")
    with pytest.raises(ValueError, match=f"nothing was written.*{reason}"):
        io.save([value], path)
    assert io.load(path) == "old"


def test_the_reserved_key_of_safetensors_is_not_saved():
    with pytest.raises(ValueError, match="__metadata__"):
        round_trip({"__metadata__": WEIGHT}, safetensors=True)


def shared_lists(depth):
    nest = []
    for _ in range(depth):
        nest = [nest, nest]
    return nest


def test_shared_parts_are_visited_once():
    loaded = io.load(streams.BytesIO(pickle.dumps(shared_lists(60))))
    assert loaded[0] is loaded[1]


@pytest.mark.parametrize(
    ("data", "reason"),
    [
        (b"", "empty"),
        (b"\x80\x04\x8e" + struct.pack("<Q", 1 << 42), "truncated"),
        (b"\x80\x02cbuiltins\neval\nX\x01\x00\x00\x001}\x86R.", "eval"),
        (b"\x80\x02cbuiltins\nbytes\nJ\xff\xff\xff\x7f\x85R.", "cannot be parsed"),
        (b"\x80\x02ccollections\nCounter\ncbuiltins\nrange\nK\x09\x85R\x85R.", "cannot be parsed"),
        (b"\x80\x02cfractions\nFraction\nV1e999999999\n\x85R.", "cannot be parsed"),
        (b"\x80\x02cdatetime\ndate\nC\x04\x07\xe4\x01\xff\x85R.", "day .*range"),
        (b"\x80\x02cbuiltins\nstr\n)R.", "not a constructor"),
        (b"\x80\x02)" + b"\x85" * 100_000 + b".", "nest deeper"),
        (b"\x80\x02)" + b"q\x00h\x00\x86" * 60 + b".", "too large"),
        (b"\x80\x02" + b"]" * 100_000 + b"a" * 99_999 + b".", "nests deeper"),
        (b"\x80\x02]q\x00h\x00a.", "contains itself"),
        (struct.pack("<Q", 1 << 30) + b"{}", "truncated or corrupt"),
    ],
    ids=lambda each: each if isinstance(each, str) else "",
)
def test_hostile_files_are_refused_at_once(data, reason, tmp_path):
    (path := tmp_path / "hostile").write_bytes(data)
    with pytest.raises(io.DamagedFileError, match=rf"hostile is damaged: .*{reason}"):
        io.load(path)


@pytest.mark.parametrize(
    "settings", [{"protocol": 2}, {}, {"safetensors": True}, {"use_binary_format": True}], ids=str
)
def test_any_cut_or_flipped_byte_loads_or_is_reported(settings, tmp_path):
    x, rng, path = to_tensor(WEIGHT[:2, :3]), np.random.default_rng(0), tmp_path / "saved"
    io.save(x if "use_binary_format" in settings else {"w": x}, path, **settings)
    data = path.read_bytes()
    for size in range(len(data)):
        path.write_bytes(data[:size])
        with pytest.raises(io.DamagedFileError, match="saved is damaged"):
            io.load(path)
    for _ in range(500):
        changed = bytearray(data)
        changed[rng.integers(len(data))] = rng.integers(256)
        path.write_bytes(changed)
        try:
            io.load(path)
        except (io.DamagedFileError, io.UnsafeFileError):
            continue
