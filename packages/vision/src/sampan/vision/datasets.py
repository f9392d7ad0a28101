"""Datasets of labeled images, from local files or a checked download."""

from __future__ import annotations

import gzip
import importlib
import math
import os
import tarfile
import zlib
from collections.abc import Callable, Sequence
from io import BytesIO
from typing import Any, ClassVar

import numpy as np
from PIL import Image

from sampan import io
from sampan.core import get_default_dtype
from sampan.core.arguments import require_choice
from sampan.dataloader import Dataset
from sampan.io.array_bytes import Array
from sampan.io.atomic.save import PathLike
from sampan.io.download import cache_folder, download
from sampan.io.reading import open_tar
from sampan.vision._images import as_backend, as_rgb, get_image_backend, image_load

__all__ = [
    "MNIST",
    "VOC2012",
    "Cifar10",
    "Cifar100",
    "DatasetFolder",
    "FashionMNIST",
    "Flowers",
    "ImageFolder",
]

Transform = Callable[[Any], Any]

IMG_EXTENSIONS = (".jpg", ".jpeg", ".png", ".ppm", ".bmp", ".pgm", ".tif", ".tiff", ".webp")
_HOST = "https://dataset.bj.bcebos.com"
_DAMAGE = (EOFError, gzip.BadGzipFile, tarfile.TarError, zlib.error)


def _fetched(folder: str, url: str, md5: str, may_fetch: bool) -> str:
    return download(url, cache_folder("dataset", folder, url.rpartition("/")[2]), md5, may_fetch)


class _InMemory(Dataset[Any]):
    """Images of bytes, ``[count, height, width]`` with any channels last, and their labels."""

    images: Array
    labels: Array

    def __init__(self, mode: str, transform: Transform | None, backend: str | None) -> None:
        if mode.lower() not in ("train", "test"):
            raise ValueError(
                f"{type(self).__name__}: mode is {mode!r}, but must be 'train' or 'test'."
            )
        self.mode, self.transform, self.backend = mode.lower(), transform, as_backend(backend)

    def __len__(self) -> int:
        return len(self.labels)

    def __getitem__(self, index: int) -> tuple[Any, Array]:
        pixels = self.images[index]
        image: Any = Image.fromarray(pixels) if self.backend == "pil" else pixels.astype("float32")
        return image if self.transform is None else self.transform(image), np.array(
            self.labels[index]
        )


def _read_idx(path: PathLike, rank: int) -> Array:
    """Return the bytes in a file of MNIST's format, compressed or not."""
    with open(path, "rb") as file:
        data = file.read()
    try:
        data = gzip.decompress(data) if data[:2] == b"\x1f\x8b" else data
    except _DAMAGE as error:
        raise io.DamagedFileError(f"{os.fspath(path)} is damaged: {error}") from None
    start = 4 + 4 * rank
    shape = [int.from_bytes(data[at : at + 4], "big") for at in range(4, start, 4)]
    if data[:4] != bytes([0, 0, 8, rank]) or len(data) != start + math.prod(shape):
        raise io.DamagedFileError(
            f"{os.fspath(path)} is damaged, or not an IDX file of {rank}-D bytes."
        )
    return np.frombuffer(data, np.uint8, offset=start).reshape(shape)


class MNIST(_InMemory):
    """Handwritten digits of 28 by 28 pixels (LeCun, Cortes and Burges). A label has shape [1]."""

    NAME, URL_PREFIX = "mnist", f"{_HOST}/mnist/"
    _SUMS: ClassVar = {
        "train": ("f68b3c2dcbeaaa9fbdd348bbdeb94873", "d53e105ee54ea40749a09fcbcd1e9432"),
        "test": ("9fb629c4189551a2d022fa330f9573f3", "ec29112dd5afa0611ce80d1b7f02629c"),
    }

    def __init__(
        self,
        image_path: PathLike | None = None,
        label_path: PathLike | None = None,
        mode: str = "train",
        transform: Transform | None = None,
        download: bool = True,
        backend: str | None = None,
    ) -> None:
        super().__init__(mode, transform, backend)
        stem, sums = (
            self.URL_PREFIX + ("train" if self.mode == "train" else "t10k"),
            self._SUMS[self.mode],
        )
        self.image_path = image_path or _fetched(
            self.NAME, f"{stem}-images-idx3-ubyte.gz", sums[0], download
        )
        self.label_path = label_path or _fetched(
            self.NAME, f"{stem}-labels-idx1-ubyte.gz", sums[1], download
        )
        self.images = _read_idx(self.image_path, 3)
        self.labels = _read_idx(self.label_path, 1).astype(np.int64)[:, None]
        if len(self.images) != len(self.labels):
            raise ValueError(f"There are {len(self.images)} images, but {len(self.labels)} labels.")


class FashionMNIST(MNIST):
    """Ten kinds of clothes in MNIST's format (Xiao, Rasul and Vollgraf, 2017)."""

    NAME, URL_PREFIX = "fashion-mnist", f"{_HOST}/fashion_mnist/"
    _SUMS: ClassVar = {
        "train": ("8d4fb7e6c68d591d4c3dfef9ec88bf0d", "25c81989df183df01b3e8a0aad5dffbe"),
        "test": ("bef4ecab320f06d8554ea6380940ec79", "bb300cfdad3c16e7a12a480ee83cd310"),
    }


class Cifar10(_InMemory):
    """Color photographs of 32 by 32 pixels in ten classes (Krizhevsky, 2009)."""

    _ARCHIVE, _SUM = "cifar-10-python.tar.gz", "c58f30108f718f92721af3b95e74349a"
    _LABELS, _PARTS = "labels", ("data_batch", "test_batch")

    def __init__(
        self,
        data_file: PathLike | None = None,
        mode: str = "train",
        transform: Transform | None = None,
        download: bool = True,
        backend: str | None = None,
    ) -> None:
        super().__init__(mode, transform, backend)
        path = self.data_file = data_file or _fetched(
            "cifar", f"{_HOST}/cifar/{self._ARCHIVE}", self._SUM, download
        )
        prefix, batches = self._PARTS[self.mode == "test"], {}
        try:
            with open_tar(path) as archive:
                for member in archive:
                    if os.path.basename(member.name).startswith(prefix) and member.isfile():
                        batch = io.load(archive.extractfile(member), return_numpy=True)  # type: ignore[arg-type]
                        batches[member.name] = {os.fsdecode(key): x for key, x in batch.items()}
            ordered = [batches[name] for name in sorted(batches)]
            pixels = np.concatenate([each["data"] for each in ordered]).reshape(-1, 3, 32, 32)
            self.labels = np.concatenate([each[self._LABELS] for each in ordered]).astype(np.int64)
        except (*_DAMAGE, KeyError, ValueError) as error:
            raise io.DamagedFileError(
                f"{os.fspath(path)} is damaged, or not {self._ARCHIVE}: {error}"
            ) from None
        self.images = np.ascontiguousarray(pixels.transpose(0, 2, 3, 1))


class Cifar100(Cifar10):
    """Like Cifar10, in a hundred classes."""

    _ARCHIVE, _SUM = "cifar-100-python.tar.gz", "eb9058c3a382ffc7106e4002c42a8d85"
    _LABELS, _PARTS = "fine_labels", ("train", "test")


class _Archived(Dataset[Any]):
    """Image files from a tar archive, held undecoded, so that workers share no open file."""

    _PARTS: ClassVar[dict[str, str]]

    def __init__(self, mode: str, transform: Transform | None, backend: str | None) -> None:
        require_choice(type(self).__name__, "mode", mode.lower(), self._PARTS)
        self.mode, self.transform, self.backend = mode.lower(), transform, as_backend(backend)
        self._files: dict[str, bytes] = {}

    def _read(self, path: PathLike, names: Sequence[str]) -> None:
        wanted = set(names)
        try:
            with open_tar(path) as archive:
                for member in archive:
                    if member.name in wanted and (file := archive.extractfile(member)):
                        self._files[member.name] = file.read()
        except _DAMAGE as error:
            raise io.DamagedFileError(f"{os.fspath(path)} is damaged: {error}") from None
        if missing := wanted - self._files.keys():
            raise io.DamagedFileError(f"{os.fspath(path)} lacks {min(missing)}.")

    def _decoded(self, name: str, transform: Transform | None) -> Any:
        image: Any = Image.open(BytesIO(self._files[name]))
        image = image if self.backend == "pil" else np.array(image)
        image = image if transform is None else transform(image)
        return image if self.backend == "pil" else image.astype(get_default_dtype())


class Flowers(_Archived):
    """Oxford's 102 flowers (Nilsback and Zisserman, 2008). A label has shape [1], from 1 on.

    As in Paddle, "train" is the authors' test set, which is the largest. It needs SciPy.
    """

    _PARTS: ClassVar = {"train": "tstid", "test": "trnid", "valid": "valid"}
    _SUMS: ClassVar = {
        "102flowers.tgz": "52808999861908f626f3c1f4e79d11fa",
        "imagelabels.mat": "e0620be6f572b9609742df49c70aed4d",
        "setid.mat": "a5357ecc9cb78c4bef273ce3793fc85c",
    }

    def __init__(
        self,
        data_file: PathLike | None = None,
        label_file: PathLike | None = None,
        setid_file: PathLike | None = None,
        mode: str = "train",
        transform: Transform | None = None,
        download: bool = True,
        backend: str | None = None,
    ) -> None:
        super().__init__(mode, transform, backend)
        root, given = (
            "https://paddlemodels.bj.bcebos.com/flowers",
            (data_file, label_file, setid_file),
        )
        photos, *tables = (
            path or _fetched("flowers", f"{root}/{name}", md5, download)
            for path, (name, md5) in zip(given, self._SUMS.items(), strict=True)
        )
        labels, parts = map(importlib.import_module("scipy.io").loadmat, tables)
        self.labels, self.indexes = labels["labels"][0], parts[self._PARTS[self.mode]][0]
        self._names = [f"jpg/image_{at:05}.jpg" for at in self.indexes]
        self._read(photos, self._names)

    def __len__(self) -> int:
        return len(self.indexes)

    def __getitem__(self, index: int) -> tuple[Any, Array]:
        label = np.array([self.labels[self.indexes[index] - 1]], np.int64)
        return self._decoded(self._names[index], self.transform), label


class VOC2012(_Archived):
    """PASCAL VOC 2012 (Everingham and others): photographs, and the class of each pixel.

    As in Paddle, "train" is the authors' trainval, and "test" their train.
    """

    _PARTS: ClassVar = {"train": "trainval", "test": "train", "valid": "val"}
    _ROOT = "VOCdevkit/VOC2012"

    def __init__(
        self,
        data_file: PathLike | None = None,
        mode: str = "train",
        transform: Transform | None = None,
        download: bool = True,
        backend: str | None = None,
    ) -> None:
        super().__init__(mode, transform, backend)
        url, md5 = f"{_HOST}/voc/VOCtrainval_11-May-2012.tar", "6cd6e144f989b92b3379bac3b3de84fd"
        path = self.data_file = data_file or _fetched("voc2012", url, md5, download)
        listing = f"{self._ROOT}/ImageSets/Segmentation/{self._PARTS[self.mode]}.txt"
        self._read(path, [listing])
        stems = self._files[listing].decode().split()
        self.data = [f"{self._ROOT}/JPEGImages/{stem}.jpg" for stem in stems]
        self.labels = [f"{self._ROOT}/SegmentationClass/{stem}.png" for stem in stems]
        self._read(path, self.data + self.labels)

    def __len__(self) -> int:
        return len(self.data)

    def __getitem__(self, index: int) -> tuple[Any, Any]:
        image = self._decoded(self.data[index], self.transform)
        return image, self._decoded(self.labels[index], None)


def _default_loader(path: str) -> Any:
    if get_image_backend() == "cv2":
        return image_load(path)[..., ::-1].copy()
    return as_rgb(image_load(path, "pil"))


class ImageFolder(Dataset[Any]):
    """The images at any depth in ``root``, in the order of their paths. A sample is ``[image]``."""

    def __init__(
        self,
        root: PathLike,
        loader: Callable[[str], Any] | None = None,
        extensions: Sequence[str] | None = None,
        transform: Transform | None = None,
        is_valid_file: Callable[[str], bool] | None = None,
    ) -> None:
        self.root, self.transform = os.path.expanduser(root), transform
        listed = [extensions] if isinstance(extensions, str) else extensions or IMG_EXTENSIONS
        self.loader, self.extensions = loader or _default_loader, tuple(x.lower() for x in listed)
        self._is_valid = is_valid_file or self._has_extension
        self.samples = self._find()
        if not self.samples:
            raise RuntimeError(
                f"Found no files in {self.root} that end in {', '.join(self.extensions)}."
            )

    def _has_extension(self, path: str) -> bool:
        return path.lower().endswith(self.extensions)

    def _files(self, folder: str) -> list[str]:
        walked = sorted(os.walk(folder, followlinks=True))
        paths = (os.path.join(inner, name) for inner, _, names in walked for name in sorted(names))
        return list(filter(self._is_valid, paths))

    def _find(self) -> list[Any]:
        return self._files(self.root)

    def _image(self, path: str) -> Any:
        return self.loader(path) if self.transform is None else self.transform(self.loader(path))

    def __len__(self) -> int:
        return len(self.samples)

    def __getitem__(self, index: int) -> Any:
        return [self._image(self.samples[index])]


class DatasetFolder(ImageFolder):
    """Images in a folder for each class, numbered by name. A sample is an image and its class."""

    def _find(self) -> list[Any]:
        self.classes = sorted(entry.name for entry in os.scandir(self.root) if entry.is_dir())
        self.class_to_idx = {name: at for at, name in enumerate(self.classes)}
        found = [
            (path, at)
            for name, at in self.class_to_idx.items()
            for path in self._files(os.path.join(self.root, name))
        ]
        self.targets = [target for _, target in found]
        return found

    def __getitem__(self, index: int) -> Any:
        path, target = self.samples[index]
        return self._image(path), target
