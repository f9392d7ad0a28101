"""A file's bar follows the position in it."""

import contextlib
import random
import tarfile

import pytest

from sampan.io import reading


@pytest.mark.parametrize("mode", ["w", "w:gz"])
def test_an_archive_is_read_whole_and_its_bar_ends_near_the_end(mode, tmp_path, monkeypatch):
    data, steps, bars = random.Random(0).randbytes(500_000), [], []
    (tmp_path / "data").write_bytes(data)
    with tarfile.open(path := tmp_path / "set.tar", mode) as archive:
        archive.add(tmp_path / "data", "data")

    def progress(*arguments):
        bars.append(arguments)
        return contextlib.nullcontext(steps.append)

    monkeypatch.setattr(reading, "progress", progress)
    with reading.open_tar(path) as archive:
        assert archive.extractfile("data").read() == data
    assert bars == [("Reading set.tar", path.stat().st_size)]
    assert 0.95 < sum(steps) / path.stat().st_size <= 1
