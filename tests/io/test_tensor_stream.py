from io import BytesIO

import numpy as np
import pytest

from sampan import io

VALUES = {"b": io.Record(np.arange(3), [[0, 1, 3]]), "a": io.Record(np.eye(2, dtype="float32"))}


@pytest.mark.parametrize("filename", [None, "combined"])
def test_variables_come_back_with_their_sequences(tmp_path, filename):
    io.write_variables(tmp_path, VALUES, filename)
    for name, record in io.read_variables(tmp_path, VALUES, filename).items():
        np.testing.assert_array_equal(record.tensor(), VALUES[name].array, strict=True)
        assert record.lod == VALUES[name].lod


def test_selected_rows_come_back(tmp_path):
    io.write_variables(tmp_path, {"w": io.Record(np.ones((2, 3)), rows=[4, 1], height=9)})
    record = io.read_variables(tmp_path, ["w"])["w"]
    assert (record.rows, record.height) == ([4, 1], 9)


def test_a_combined_file_must_hold_exactly_its_variables(tmp_path):
    io.write_variables(tmp_path, VALUES, "combined")
    with pytest.raises(io.DamagedFileError, match="holds 2 tensors where 3 are expected"):
        io.read_combined(tmp_path / "combined", "abc")
    with pytest.raises(io.DamagedFileError, match="truncated"):
        io.read_combined((tmp_path / "combined").read_bytes()[:-1], "ab")


def test_arrays_in_one_block_are_aligned_and_apart():
    arrays = {f"x{n}": np.arange(n, dtype=t) for n, t in enumerate(["i1", "f4", "f8", "i1", "i8"])}
    io.write_combined(file := BytesIO(), arrays)
    records = io.read_combined(file.getvalue(), arrays, in_one_block=True)
    for name, record in records.items():
        np.testing.assert_array_equal(record.array, arrays[name], strict=True)
        assert record.array.ctypes.data % 64 == 0 or not record.array.size
    with pytest.raises(io.DamagedFileError, match="truncated"):
        io.read_combined(file.getvalue()[:-1], arrays, in_one_block=True)
