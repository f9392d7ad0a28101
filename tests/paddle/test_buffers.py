"""The safetensors library's own binding for Paddle, and what it calls."""

import numpy as np
import pytest
import safetensors

import paddle

DTYPES = ["bool", "int16", "int64", "bfloat16", "float32", "float8_e4m3fn", "float8_e5m2"]


@pytest.fixture
def tensors():
    x = paddle.arange(6).reshape([2, 3])
    return {"none": paddle.zeros([0, 2]), "one": paddle.ones([])} | {d: x.astype(d) for d in DTYPES}


def described(tensors):
    return {name: (x.dtype, x.shape, x.tolist()) for name, x in tensors.items()}


@pytest.mark.skipif(not hasattr(safetensors, "TensorSpec"), reason="It converts through NumPy.")
def test_the_library_saves_and_loads_tensors(tensors, tmp_path):
    from safetensors.paddle import load, load_file, save, save_file

    save_file(tensors, path := tmp_path / "x.safetensors")
    for found in (load_file(path), load(save(tensors)), paddle.load(path)):
        assert described(found) == described(tensors)
    with safetensors.safe_open(path, "paddle") as file:
        assert file.get_slice("bfloat16")[:, 1:].tolist() == [[1, 2], [4, 5]]


def test_float8_is_saved_as_safetensors(tensors, tmp_path):
    paddle.save(tensors, path := tmp_path / "x.safetensors", safetensors=True)
    assert described(paddle.load(path)) == described(tensors)


def test_float8_is_pickled_as_bits_that_a_layer_loads(tmp_path):
    first, second = paddle.nn.Layer(), paddle.nn.Layer()
    first.register_buffer("w", paddle.to_tensor([0.3125, -1.5], "float8_e4m3fn"))
    second.register_buffer("w", paddle.zeros([2], "float8_e4m3fn"))
    paddle.save(first.state_dict(), path := tmp_path / "x.pdparams")
    assert paddle.load(path)["w"].tolist() == [42, -68]
    second.set_state_dict(paddle.load(path))
    assert second.w.tolist() == [0.3125, -1.5]


def test_a_slice_counts_elements_and_outlives_the_file(tmp_path):
    (path := tmp_path / "x").write_bytes(np.arange(8, dtype="int16").tobytes())
    storage = paddle.MmapStorage(path, 16)
    found = storage.get_slice(paddle.int16, 2, 7, 2)
    path.write_bytes(b"")
    assert found.tolist() == [2, 4, 6]
    with pytest.raises(EOFError, match="ends at byte 0"):
        storage.get_slice()
