import numpy as np
import pytest
from PIL import Image

from sampan.vision import image_load
from sampan.vision.datasets import DatasetFolder


def test_opencv_turns_a_photo_upright(tmp_path):
    (tags := Image.Exif())[0x0112] = 6
    Image.new("RGB", (8, 4)).save(path := tmp_path / "照片.jpg", exif=tags)
    assert image_load(path, "cv2").shape == (8, 4, 3)


@pytest.mark.parametrize(("name", "dtype"), [("a.png", "uint16"), ("a.pgm", "int32")])
def test_sixteen_bits_are_scaled_and_not_clipped(tmp_path, name, dtype):
    (tmp_path / "scans").mkdir()
    Image.fromarray(np.full((2, 2), 2560, dtype)).save(path := tmp_path / "scans" / name)
    images = [image_load(path, "cv2"), image_load(path, "tensor"), DatasetFolder(tmp_path)[0][0]]
    assert [np.unique(np.asarray(image)).tolist() for image in images] == [[10]] * 3
    assert image_load(path).getpixel((0, 0)) == 2560


@pytest.mark.parametrize("backend", ["pil", "cv2"])
def test_a_file_that_is_no_image_is_named(tmp_path, backend):
    with pytest.raises(FileNotFoundError, match=r"a\.png"):
        image_load(tmp_path / "a.png", backend)
    (tmp_path / "a.png").write_text("text")
    with pytest.raises(OSError, match=r"a\.png"):
        image_load(tmp_path / "a.png", backend)


@pytest.mark.parametrize("extensions", [(".JPG",), [".jpg"], ".Jpg"])
def test_extensions_match_in_any_case(tmp_path, extensions):
    (tmp_path / "cats").mkdir()
    for name in ("A.JPG", "b.jpg", "c.png"):
        Image.new("RGB", (2, 2)).save(tmp_path / "cats" / name)
    assert len(DatasetFolder(tmp_path, extensions=extensions)) == 2
