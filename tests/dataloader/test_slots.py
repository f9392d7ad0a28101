"""Slot files give their records however they were saved, or name the line at fault."""

import gzip
from types import SimpleNamespace

import numpy as np
import pytest

from sampan.core import DType
from sampan.dataloader.slots import InMemoryDataset, QueueDataset

TEXT = b"2 7 8 1 0.5\n1 9 1 -1e3\n3 1 2 3 1 4\n"
SLOTS = [
    SimpleNamespace(name="ids", dtype=DType.INT64, shape=[-1, 1], lod_level=1),
    SimpleNamespace(name="label", dtype=DType.FLOAT32, shape=[-1, 1], lod_level=0),
]
BATCHES = [([7, 8, 9], [[0, 2, 3]], [0.5, -1000]), ([1, 2, 3], [[0, 3]], [4])]


def dataset(path, data, kind=QueueDataset, **settings):
    path.write_bytes(data)
    made = kind()
    made.init(batch_size=2, use_var=SLOTS, **settings)
    made.set_filelist([path])
    return made


def batches(made):
    return [
        (np.ravel(b["ids"]).tolist(), b["ids"].lod(), np.ravel(b["label"]).tolist()) for b in made
    ]


@pytest.mark.parametrize(
    "data",
    [
        TEXT,
        TEXT[:-1],
        b"\xef\xbb\xbf" + TEXT,
        *(TEXT.replace(b"\n", end) for end in (b"\r\n", b"\r", b" \n", b"\n\n")),
        TEXT.replace(b" ", b"\t"),
    ],
)
@pytest.mark.parametrize("command", ["cat", "cat | cat"])
def test_every_spelling_gives_the_clean_result(data, command, tmp_path):
    assert batches(dataset(tmp_path / "a b; $(c)", data, pipe_command=command)) == BATCHES


def test_compressed_files(tmp_path):
    assert batches(dataset(tmp_path / "a.gz", gzip.compress(TEXT))) == BATCHES
    with pytest.raises(ValueError, match=r"a\.gz is damaged"):
        batches(dataset(tmp_path / "a.gz", gzip.compress(TEXT)[:-12]))


@pytest.mark.parametrize(
    "line",
    [
        b"1 x 1 1",
        b"1 1.5 1 1",
        b"9999999999999 1 1 1",
        b"-1 1 1",
        b"1 1",
        b"1 1 2 1 1",
        b"1 1 1 1 1",
        b"1 99999999999999999999 1 1",
    ],
)
def test_a_malformed_line_is_named(line, tmp_path):
    with pytest.raises(ValueError, match=r"data\.txt, line 5, slot"):
        batches(dataset(tmp_path / "data.txt", TEXT + b"\n" + line + b"\n"))


def test_a_failed_command_is_reported(tmp_path):
    with pytest.raises(RuntimeError, match="status 3"):
        batches(dataset(tmp_path / "a", TEXT, pipe_command="cat; exit 3"))


def test_shuffling_keeps_records_whole(tmp_path):
    made = dataset(
        tmp_path / "a", b"".join(b"1 %d 1 %d\n" % (n, n) for n in range(50)), InMemoryDataset
    )
    made.load_into_memory()
    made.local_shuffle()
    ids, _, labels = (
        np.concatenate(part).ravel().tolist() for part in zip(*batches(made), strict=True)
    )
    assert ids == labels != sorted(ids) == [*range(50)]
