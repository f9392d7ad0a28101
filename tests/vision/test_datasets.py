"""Datasets read the files of their formats, and say when one is damaged."""

import gzip
import io
import pickle
import tarfile

import numpy as np
import pytest
from PIL import Image

from sampan.io import DamagedFileError
from sampan.vision import datasets

PIXELS = np.random.default_rng(0).integers(0, 256, (3, 32, 32, 3), "uint8")


def idx(path, array):
    header = bytes([0, 0, 8, array.ndim]) + np.array(array.shape, ">u4").tobytes()
    path.write_bytes(gzip.compress(header + array.tobytes()))
    return path


def test_mnist(tmp_path):
    files = idx(tmp_path / "x", PIXELS[..., 0]), idx(tmp_path / "y", np.uint8([4, 5, 6]))
    image, label = datasets.MNIST(*files)[1]
    np.testing.assert_array_equal(image, PIXELS[1, ..., 0])
    assert (label.tolist(), label.dtype) == ([5], "int64")
    files[0].write_bytes(files[0].read_bytes()[:-9])
    with pytest.raises(DamagedFileError, match="x is damaged"):
        datasets.MNIST(*files)


def test_cifar(tmp_path):
    rows = PIXELS.transpose(0, 3, 1, 2).reshape(3, -1)
    data = pickle.dumps({b"data": rows, b"labels": [7, 8, 9]}, 2)
    with tarfile.open(tmp_path / "cifar.tar.gz", "w:gz") as archive:
        member = tarfile.TarInfo("cifar-10-batches-py/test_batch")
        member.size = len(data)
        archive.addfile(member, io.BytesIO(data))
    image, label = datasets.Cifar10(tmp_path / "cifar.tar.gz", "test", backend="cv2")[2]
    np.testing.assert_array_equal(image, PIXELS[2])
    assert label == 9


def test_folders(tmp_path):
    for name, pixels in zip(["dog/a.png", "cat/deep/b.PNG", "cat/c.png"], PIXELS, strict=True):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(pixels).save(tmp_path / name)
    (tmp_path / "dog/notes.txt").touch()
    labelled = datasets.DatasetFolder(tmp_path, transform=np.asarray)
    assert (labelled.classes, labelled.targets) == (["cat", "dog"], [0, 0, 1])
    np.testing.assert_array_equal(labelled[2][0], PIXELS[0])
    assert len(datasets.ImageFolder(tmp_path)) == 3


def test_a_missing_file_is_named_when_downloads_are_off(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    with pytest.raises(ValueError, match=r"train-images-idx3-ubyte\.gz is missing"):
        datasets.FashionMNIST(download=False)
