"""Builds and runs cuDNN's graphs, through NVIDIA's frontend."""

from __future__ import annotations

import contextlib
import functools
import importlib
import threading
from collections.abc import Callable, Hashable, Sequence
from typing import Any

from sampan.core.dtypes import DType
from sampan.cuda.launcher import Launcher
from sampan.cuda.library import UnsupportedError, is_deterministic, library
from sampan.cuda.views import WIDEST_ACCESS, Shape, View
from sampan.cuda.workspace import MOST_BYTES

# The first release with the attention that is asked of it here.
_OLDEST = 90100
_MOST_ELEMENTS = 2**31 - 1
_DATA_TYPES = {
    DType.FLOAT16: "HALF",
    DType.BFLOAT16: "BFLOAT16",
    DType.FLOAT32: "FLOAT",
    DType.INT64: "INT64",
}

Build = Callable[..., Sequence[Any]]
"""Takes a graph, its settings and its input tensors, adds the op, and returns the outputs."""

_Layout = tuple[Shape, Shape, DType]


@functools.cache
def _frontend() -> Any:
    # The frontend and cuDNN open these by name, which finds a wheel's only once it is loaded.
    for name in ("cudart", "nvrtc", "cudnn"):
        with contextlib.suppress(ImportError, OSError, RuntimeError):
            importlib.import_module("cuda.pathfinder").load_nvidia_dynamic_lib(name)
    try:
        cudnn = importlib.import_module("cudnn")
        return cudnn if cudnn.backend_version() >= _OLDEST else None
    except (ImportError, OSError, RuntimeError):
        return None


def version() -> int | None:
    """Return cuDNN's version, such as 91900, or None if it is missing or too old."""
    return None if _frontend() is None else int(_frontend().backend_version())


class _Handles(threading.local):
    """A handle has one stream, so threads cannot share it."""

    def __init__(self) -> None:
        self.by_device: dict[int, Any] = {}

    def get(self, device: int) -> Any:
        if device not in self.by_device:
            library(device)
            self.by_device[device] = _frontend().create_handle()
        return self.by_device[device]


_handles = _Handles()


class _Graph:
    """A graph with the plan that cuDNN's heuristics chose. Its tensors' uids count from 1."""

    def __init__(
        self,
        device: int,
        build: Build,
        settings: Hashable,
        inputs: tuple[_Layout, ...],
        outputs: tuple[_Layout, ...],
        is_deterministic: bool,
    ) -> None:
        self._device, self._cudnn = device, (cudnn := _frontend())
        types = {dtype: getattr(cudnn.data_type, name) for dtype, name in _DATA_TYPES.items()}
        self._graph = graph = cudnn.pygraph(
            io_data_type=types[inputs[0][2]],
            intermediate_data_type=types[DType.FLOAT32],
            compute_data_type=types[DType.FLOAT32],
            handle=_handles.get(device),
        )
        given = [
            graph.tensor(dim=list(shape), stride=list(strides), data_type=types[dtype], uid=uid)
            for uid, (shape, strides, dtype) in enumerate(inputs, 1)
        ]
        made = zip(build(graph, settings, *given), outputs, strict=True)
        for uid, (tensor, (shape, strides, dtype)) in enumerate(made, len(inputs) + 1):
            tensor.set_output(True).set_dim(list(shape)).set_stride(list(strides))
            tensor.set_data_type(types[dtype]).set_uid(uid)
        graph.validate()
        graph.build_operation_graph()
        graph.create_execution_plans([cudnn.heur_mode.A, cudnn.heur_mode.FALLBACK])
        notes = cudnn.numerical_note
        unwanted = [notes.DOWN_CONVERT_INPUTS, notes.REDUCED_PRECISION_REDUCTION]
        graph.deselect_numeric_notes(unwanted + [notes.NONDETERMINISTIC] * is_deterministic)
        graph.deselect_workspace_greater_than(MOST_BYTES)
        graph.check_support()
        graph.build_plans()
        self.workspace_bytes = int(graph.get_workspace_size())

    def __call__(self, workspace: int, stream: int, *addresses: int) -> None:
        handle = _handles.get(self._device)
        self._cudnn.set_stream(handle, stream)
        self._graph.execute(dict(enumerate(addresses, 1)), workspace, handle=handle)


@functools.lru_cache(maxsize=4096)
def _graph(*arguments: Any) -> _Graph | str:
    """Return the graph, or why cuDNN refuses it."""
    try:
        return _Graph(*arguments)
    except (_frontend().cudnnGraphNotSupportedError, RuntimeError, ValueError) as error:
        return str(error)


def prepare(
    device: int, build: Build, settings: Hashable, inputs: Sequence[View], outputs: Sequence[View]
) -> _Graph:
    """Return the graph for views like these, or raise `UnsupportedError`."""
    if _frontend() is None:
        raise UnsupportedError("cuDNN is missing.")
    if any(x.size > _MOST_ELEMENTS or x.dtype not in _DATA_TYPES for x in [*inputs, *outputs]):
        raise UnsupportedError("cuDNN counts in 32 bits, and is asked for no float64.")
    layouts = [tuple((x.shape, x.strides, x.dtype) for x in each) for each in (inputs, outputs)]
    found = _graph(device, build, settings, *layouts, is_deterministic())
    if isinstance(found, str):
        raise UnsupportedError(found)
    return found


def run(
    go: Launcher, build: Build, settings: Hashable, inputs: Sequence[View], outputs: Sequence[View]
) -> None:
    """Launch a graph on views that start at multiples of 16 bytes, which the frontend declares."""
    if any(x.alignment < WIDEST_ACCESS for x in [*inputs, *outputs]):
        raise AssertionError("cuDNN was given a view that is not aligned.")
    graph = prepare(go.device, build, settings, inputs, outputs)
    go.call(graph, go.library_workspace(graph.workspace_bytes), go.stream, *inputs, *outputs)
