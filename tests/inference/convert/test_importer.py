"""Models that real Paddle saved give what they gave there, as they are and when saved again.

``tests/parity/record_exported.py`` made the archives in ``exported``.
"""

import json
import shutil
import tarfile
import warnings
from pathlib import Path

import numpy as np
import pytest
from model_files import predictor_of

from sampan import inference, io
from sampan.inference.convert.fluid_dialect import for_paddle_1

ARCHIVES = {
    path.name.removesuffix(".tar.xz"): path
    for path in sorted(Path(__file__).parents[1].glob("exported/*.tar.xz"))
}


def contents(archive):
    with tarfile.open(archive) as opened:
        return json.load(opened.extractfile("./expected.txt"))


EXPECTED = {release: contents(archive) for release, archive in ARCHIVES.items()}


def each_case(*releases):
    cases = [
        pytest.param(release, at, id=f"{release}-{case['text']}")
        for release in releases
        for at, case in EXPECTED[release]["cases"].items()
    ]
    return pytest.mark.parametrize(("release", "at"), cases)


@pytest.fixture(scope="module")
def exported(tmp_path_factory):
    folder = tmp_path_factory.mktemp("exported")
    for release, archive in ARCHIVES.items():
        with warnings.catch_warnings():  # Later Pythons ask for a filter, which 3.10 may lack.
            warnings.simplefilter("ignore", DeprecationWarning)
            shutil.unpack_archive(archive, folder / release)
    return folder


def as_array(stored):
    if stored["dtype"].startswith("complex"):
        numbers = np.array(stored["numbers"], float).view(complex)
    else:
        numbers = np.array(stored["numbers"])
    return numbers.astype(stored["dtype"]).reshape(stored["shape"])


def check(path, release, at):
    predictor = predictor_of(path)
    for name in predictor.get_input_names():
        handle, stored = predictor.get_input_handle(name), EXPECTED[release]["inputs"][name]
        handle.copy_from_cpu(as_array(stored))
        handle.set_lod([np.cumsum([0, *level]) for level in stored.get("lengths", ())])
    predictor.run()
    wanted = EXPECTED[release]["cases"][at]["outputs"]
    for name, expected in zip(predictor.get_output_names(), wanted, strict=True):
        actual = predictor.get_output_handle(name).copy_to_cpu()
        reference = as_array(expected)
        assert (actual.shape, actual.dtype) == (reference.shape, reference.dtype)
        np.testing.assert_allclose(actual, reference, 2e-4, 2e-5)


@each_case(*EXPECTED)
def test_a_model_gives_what_paddle_gave(exported, release, at):
    check(exported / release / at, release, at)


@pytest.mark.filterwarnings("ignore:Paddle has no ops")
@each_case("1.8.5")
def test_a_model_is_saved_again_for_paddle_1(exported, release, at, tmp_path):
    inference.convert_model(exported / release / at, path := tmp_path / "m.pdmodel")
    path.write_bytes(for_paddle_1(path.read_bytes()))
    ops = io.read_program(path).blocks[0].ops
    if "needs_paddle_2" not in ops[-1].attrs:
        assert not {op.type for op in ops} & {"expand_v2", "matmul_v2", "top_k_v2"}
    check(path, release, at)
