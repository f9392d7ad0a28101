"""Oxford's 102 flowers (Nilsback and Zisserman, 2008): 3 x 224 x 224 pixels, and a label."""

import functools
import importlib
import tarfile
from collections.abc import Callable, Iterator
from typing import Any

from paddle.dataset import common, image
from sampan.dataloader.readers import Reader, map_readers, xmap_readers

__all__ = ["test", "train", "valid"]

_FILES = {
    "102flowers.tgz": "52808999861908f626f3c1f4e79d11fa",
    "imagelabels.mat": "e0620be6f572b9609742df49c70aed4d",
    "setid.mat": "a5357ecc9cb78c4bef273ce3793fc85c",
}
_MEAN, _THREADS = (103.94, 116.78, 123.68), 4


def default_mapper(is_train: bool, sample: tuple[bytes, int]) -> tuple[Any, int]:
    """Decode, crop and flatten a sample's image."""
    pixels = image.simple_transform(
        image.load_image_bytes(sample[0]), 256, 224, is_train, mean=_MEAN
    )
    return pixels.ravel(), sample[1]


def _reader(
    part: str,
    mapper: Callable[[Any], Any] | None = None,
    buffered_size: int = 1024,
    use_xmap: bool = True,
    cycle: bool = False,
) -> Reader:
    """Return a reader that applies ``mapper`` to files and labels, in threads if ``use_xmap``."""
    photos, *tables = (
        common.download(f"https://paddlemodels.bj.bcebos.com/flowers/{name}", "flowers", md5)
        for name, md5 in _FILES.items()
    )
    labels, parts = map(importlib.import_module("scipy.io").loadmat, tables)
    wanted = {
        f"jpg/image_{at:05}.jpg": int(labels["labels"][0, at - 1]) - 1 for at in parts[part][0]
    }

    def read() -> Iterator[Any]:
        while True:
            with tarfile.open(photos) as archive:
                for member in archive:
                    if member.name in wanted and (file := archive.extractfile(member)):
                        yield file.read(), wanted[member.name]
            if not cycle:
                return

    mapper = mapper or functools.partial(default_mapper, part == "tstid")
    return (
        xmap_readers(mapper, read, _THREADS, buffered_size)
        if use_xmap
        else map_readers(mapper, read)
    )


# As in Paddle, training takes the authors' test set, which is the largest.
train, test, valid = (functools.partial(_reader, part) for part in ("tstid", "trnid", "valid"))
