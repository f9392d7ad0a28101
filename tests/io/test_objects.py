import collections
import dataclasses
import io as streams
import pickle
import struct

import numpy as np
import pytest

from sampan import io
from sampan.core import ops, to_tensor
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
    io.save({"settings": Settings(to_tensor(2.0))}, path := tmp_path / "saved")
    with pytest.raises(io.UnsafeFileError, match=r"saved is refused.*Settings.*allowed_classes"):
        io.load(path)
    assert io.load(path, allowed_classes=[Settings])["settings"].scale.item() == 2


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
