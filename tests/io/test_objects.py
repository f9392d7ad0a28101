import argparse
import collections
import dataclasses
import datetime
import decimal
import enum
import fractions
import functools
import io as streams
import pathlib
import pickle
import re
import shutil
import struct
import sys
import types
import uuid

import numpy as np
import pytest

from sampan import io
from sampan.core import DType, Tensor, ops, to_tensor
from sampan.io import _objects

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


@pytest.mark.parametrize("array", [np.asfortranarray(WEIGHT), WEIGHT.astype(">f4")])
def test_numpys_own_pickles_load(array):
    for protocol in range(2, 5):
        loaded = io.load(streams.BytesIO(pickle.dumps({"w": array}, protocol)))
        assert loaded["w"].tolist() == WEIGHT.tolist()


def test_large_arrays_are_cut_and_joined(monkeypatch):
    monkeypatch.setattr(_objects, "_LARGEST_PIECE", 1000)
    io.save({"w": to_tensor(WEIGHT)}, file := streams.BytesIO(), 2)
    assert "w@@.2" in pickle.loads(file.getvalue())
    assert io.load(streams.BytesIO(file.getvalue()))["w"].tolist() == WEIGHT.tolist()


def test_one_tensor_as_a_stream():
    assert round_trip(to_tensor(WEIGHT), use_binary_format=True).tolist() == WEIGHT.tolist()


@dataclasses.dataclass
class Settings:
    scale: object


def test_a_class_loads_only_if_it_is_allowed(tmp_path):
    with pytest.warns(UserWarning, match=r"allowed_classes=\[.*Settings\]"):
        io.save({"settings": Settings(to_tensor(2.0))}, path := tmp_path / "saved")
    with pytest.raises(io.UnsafeFileError, match=r"saved is refused.*Settings.*allowed_classes"):
        io.load(path)
    assert io.load(path, allowed_classes=[Settings])["settings"].scale.item() == 2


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


Pair = collections.namedtuple("Pair", "first second")
Phase = enum.Enum("Phase", "TRAIN TEST")


@dataclasses.dataclass(slots=True)
class Slotted:
    value: object


@pytest.mark.parametrize("protocol", [2, 4])
def test_tensors_come_back_from_every_container(protocol):
    x, boxed, classes = to_tensor(2.0), np.empty(1, object), [Pair, Slotted, argparse.Namespace]
    boxed[0] = x
    held = [collections.deque([x]), collections.defaultdict(list, {0: x}), Pair(x, 1), boxed]
    named = [types.SimpleNamespace(value=x), Slotted(x), argparse.Namespace(value=x)]
    io.save([held, named], file := streams.BytesIO(), protocol, allowed_classes=classes)
    held, named = io.load(streams.BytesIO(file.getvalue()), allowed_classes=classes)
    found = [each[0] for each in held] + [each.value for each in named]
    assert [(type(each), each.item()) for each in found] == [(Tensor, 2)] * 7


@pytest.mark.parametrize(
    "value",
    [Phase.TEST, shutil.which, np.random.RandomState(0), collections.UserList([1])],
    ids=lambda value: type(value).__name__,
)
def test_the_warning_lists_what_load_needs(value, tmp_path):
    with pytest.warns(UserWarning, match="allowed_classes") as caught:
        io.save([value], tmp_path / "saved")
    names = re.search(r"\[(.*)\]", str(caught[0].message))[1].split(", ")
    needed = [getattr(sys.modules[x.rpartition(".")[0]], x.rpartition(".")[2]) for x in names]
    assert type(io.load(tmp_path / "saved", allowed_classes=needed)[0]) is type(value)


def looped():
    nest = argparse.Namespace()
    nest.parent = nest
    return nest


@pytest.mark.parametrize(
    ("value", "reason"),
    [
        (np.zeros(2, "i4,f4"), "dtype 'V8'"),
        (np.zeros([1] * 33), "33 dimensions"),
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
        (b"\x80\x02cdatetime\ndate\nC\x04\x07\xe4\x01\xff\x85R.", "out of range"),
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
