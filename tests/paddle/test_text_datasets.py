"""The Datasets of text and of archived images.

Paddle 2.6 gives the same, except that its WMT16 numbers the English words for German too.
"""

import io
import tarfile
import zipfile

import numpy as np
import pytest
from PIL import Image

from paddle import text, vision


def archive(folder, files):
    with tarfile.open(folder / "data.tgz", "w:gz") as out:
        for name, data in files.items():
            info = tarfile.TarInfo(name)
            info.size = len(data)
            out.addfile(info, io.BytesIO(data))
    return str(folder / "data.tgz")


def samples(dataset):
    return [[np.array(x).tolist() for x in dataset[at]] for at in range(len(dataset))]


def test_uci_housing(tmp_path):
    np.savetxt(path := str(tmp_path / "h"), np.arange(70).reshape(5, 14))
    assert samples(dataset := text.UCIHousing(path, "test")) == [[[0.5] * 13, [69]]]
    assert dataset[0][0].dtype == np.float32


def test_imdb(tmp_path):
    reviews = {"train/pos": b"Good, good film!", "train/neg": b"bad film", "test/pos": b"good"}
    path = archive(tmp_path, {f"aclImdb/{name}/1.txt": data for name, data in reviews.items()})
    assert samples(dataset := text.Imdb(path, cutoff=1)) == [[[0, 0, 1], [0]], [[2, 1], [1]]]
    assert dataset.word_idx == {b"good": 0, b"film": 1, "<unk>": 2}


def test_imikolov(tmp_path):
    parts = {"train": b"a a a a b\n", "valid": b"a b b\n", "test": b"b c\n"}
    path = archive(tmp_path, {f"./simple-examples/data/ptb.{k}.txt": v for k, v in parts.items()})
    assert samples(text.Imikolov(path, "NGRAM", 3, "test", 1)) == [[3, 1, 4], [1, 4, 2]]
    assert samples(text.Imikolov(path, "SEQ", -1, "test", 1)) == [[[3, 1, 4], [1, 4, 2]]]


def test_movielens(tmp_path):
    with zipfile.ZipFile(path := str(tmp_path / "m.zip"), "w") as out:
        out.writestr("ml-1m/movies.dat", "7::Up (2009)::Comedy\n")
        out.writestr("ml-1m/users.dat", "3::F::25::4::0\n")
        out.writestr("ml-1m/ratings.dat", "3::7::4::0\n")
    assert samples(text.Movielens(path)) == [[[3], [1], [2], [4], [7], [0], [0], [3]]]


def test_wmt14(tmp_path):
    words = b"<s>\n<e>\n<unk>\na\n"
    path = archive(tmp_path, {"src.dict": words, "trg.dict": words, "train/train": b"a b\ta\n"})
    assert samples(dataset := text.WMT14(path, dict_size=4)) == [[[0, 3, 2, 1], [0, 3], [3, 1]]]
    assert dataset.get_dict()[0]["a"] == 3


def test_wmt16(tmp_path):
    path = archive(tmp_path, {"wmt16/train": b"a a b\tc\n"})
    assert samples(text.WMT16(path, "train", 4, 4)) == [[[0, 3, 3, 2, 1], [0, 3], [3, 1]]]


def picture(mode, value):
    Image.new(mode, (2, 1), value).save(file := io.BytesIO(), "png")
    return file.getvalue()


def test_flowers(tmp_path):
    matlab = pytest.importorskip("scipy.io")
    path = archive(tmp_path, {f"jpg/image_0000{n}.jpg": picture("RGB", (n, 0, 0)) for n in (1, 2)})
    matlab.savemat(labels := str(tmp_path / "l.mat"), {"labels": [[7, 9]]})
    matlab.savemat(parts := str(tmp_path / "s.mat"), {"tstid": [[2]], "trnid": [[1]]})
    dataset = vision.datasets.Flowers(path, labels, parts, backend="cv2")
    assert samples(dataset) == [[[[[2, 0, 0]] * 2], [9]]]
    assert dataset[0][0].dtype == np.float32


def test_voc2012(tmp_path):
    files = {
        "ImageSets/Segmentation/trainval.txt": b"a\n",
        "JPEGImages/a.jpg": picture("RGB", (1, 2, 3)),
        "SegmentationClass/a.png": picture("L", 5),
    }
    path = archive(tmp_path, {f"VOCdevkit/VOC2012/{name}": data for name, data in files.items()})
    assert samples(vision.datasets.VOC2012(path)) == [[[[[1, 2, 3]] * 2], [[5, 5]]]]
