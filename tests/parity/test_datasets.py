"""The tutorials' readers give real Paddle's samples."""

import io
import tarfile
import zipfile

import numpy as np
import pytest

RNG = np.random.default_rng(0)


def text(lines):
    words = RNG.choice(
        ["good", "Bad,", "it's", "film", "<unk>"], (lines, 7), p=[0.4, 0.3, 0.19, 0.1, 0.01]
    )
    return "\n".join(map(" ".join, words)).encode()


def write(module, path):
    if module == "uci_housing":
        np.savetxt(path, RNG.random((10, 14)))
    elif module == "movielens":
        with zipfile.ZipFile(path, "w") as archive:
            archive.writestr("ml-1m/movies.dat", "1::Up (2009)::Drama\n5::up (1984)::Drama\n")
            archive.writestr("ml-1m/users.dat", "1::F::18::10::48067\n2::M::56::16::70072\n")
            archive.writestr("ml-1m/ratings.dat", "1::5::4::9783\n2::1::1::9783\n" * 20)
    else:
        reviews = [f"aclImdb/{a}/{b}/1.txt" for a in ("train", "test") for b in ("neg", "pos")]
        with tarfile.open(path, "w:gz") as archive:
            for name in reviews + [
                f"./simple-examples/data/ptb.{a}.txt" for a in ("train", "valid")
            ]:
                member = tarfile.TarInfo(name)
                member.size = len(data := text(40))
                archive.addfile(member, io.BytesIO(data))


@pytest.mark.parametrize(
    ("module", "expression"),
    [
        ("uci_housing", "test()"),
        ("imdb", "train(word_dict())"),
        ("imikolov", "train(build_dict(), 3)"),
        ("imikolov", "test(build_dict(), 0, DataType.SEQ)"),
        ("movielens", "train()"),
    ],
)
def test_samples(module, expression, in_paddle, tmp_path):
    write(module, path := str(tmp_path / "data"))
    (expected,), (actual,) = (
        in_paddle(where, [("tutorial_data", "read", (module, expression, path))])
        for where in (3, None)
    )
    assert isinstance(expected, list), expected
    for ours, theirs in zip(actual, expected, strict=True):
        assert ours == [pytest.approx(field) for field in theirs]
