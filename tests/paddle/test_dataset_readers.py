"""The readers of `paddle.dataset`, on small archives in their files' formats."""

import gzip
import io
import tarfile

import numpy as np
import pytest

from paddle.dataset import common, conll05, flowers, image, wmt14


@pytest.fixture
def served(tmp_path, monkeypatch):
    """Write what a download gives: text, or an archive of some files."""

    def path_of(url, *_):
        return str(tmp_path / url.replace("%2F", "/").rpartition("/")[2])

    def write(name, content):
        if isinstance(content, str):
            return (tmp_path / name).write_text(content)
        with tarfile.open(tmp_path / name, "w:gz") as archive:
            for member, data in content.items():
                info = tarfile.TarInfo(member)
                info.size = len(data)
                archive.addfile(info, io.BytesIO(data))

    monkeypatch.setattr(common, "download", path_of)
    return write


def test_conll05_gives_a_sample_for_each_verb(served):
    served("wordDict.txt", "unk\nbos\neos\nthe\ncat\nsat\nate\n")
    served("verbDict.txt", "sit\neat\n")
    served("targetDict.txt", "B-A0\nI-A0\nB-V\nO\n")
    columns = {
        "words": b"the\ncat\nsat\nate\n\n",
        "props": b"- (A0* *\n- *) (A0*)\nsit (V*) *\neat * (V*)\n\n",
    }
    name = "conll05st-release/test.wsj/{0}/test.wsj.{0}.gz"
    served("conll05st-tests.tar.gz", {name.format(k): gzip.compress(v) for k, v in columns.items()})
    sit, eat = conll05.test()()
    assert sit == ([3, 4, 5, 6], *([n] * 4 for n in (3, 4, 5, 6, 2, 0)), [1] * 4, [0, 1, 2, 4])
    assert eat[1:] == (*([n] * 4 for n in (4, 5, 6, 2, 2, 1)), [0, 1, 1, 1], [4, 0, 4, 2])


def test_wmt14_marks_the_ends_and_skips_long_pairs(served):
    marks, lines = b"<s>\n<e>\n<unk>\n", b"a b\tc d\nalone\n" + b"a " * 80 + b"\tc\n"
    files = {"src.dict": marks + b"a\nb\n", "trg.dict": marks + b"c\nd\n", "train/train": lines}
    served("wmt14.tgz", {f"wmt14/{name}": data for name, data in files.items()})
    assert list(wmt14.train(4)()) == [([0, 3, 2, 1], [0, 3, 2], [3, 2, 1])]
    assert wmt14.get_dict(4)[1][3] == "c"


def test_flowers_are_cropped_and_centered(served, tmp_path):
    cv2, matlab = pytest.importorskip("cv2"), pytest.importorskip("scipy.io")
    photo = cv2.imencode(".png", np.full((30, 40, 3), 200, "uint8"))[1].tobytes()
    served("102flowers.tgz", {f"jpg/image_0000{n}.jpg": photo for n in (1, 2)})
    matlab.savemat(tmp_path / "imagelabels.mat", {"labels": [[7, 9]]})
    matlab.savemat(tmp_path / "setid.mat", {"tstid": [[2]], "trnid": [[1]]})
    for reader, label in ((flowers.train(), 8), (flowers.test(use_xmap=False), 6)):
        ((pixels, found),) = reader()
        assert (pixels.shape, found) == ((3 * 224 * 224,), label)
        np.testing.assert_allclose(pixels[:: 224 * 224], [96.06, 83.22, 76.32], 1e-5)
    with pytest.raises(ValueError, match="not an image"):
        image.load_image_bytes(b"text")
