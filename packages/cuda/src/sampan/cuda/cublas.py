"""Matrix products: by cuBLASLt through nvmath's bindings, or else by the cuBLAS that CuPy binds."""

from __future__ import annotations

import contextlib
import functools
import importlib
import math
import threading
import weakref
from typing import Any, NamedTuple

import numpy as np

from sampan.core.dtypes import DType
from sampan.cuda import graphs
from sampan.cuda.elementwise import copy, dense, number
from sampan.cuda.launcher import Launcher
from sampan.cuda.library import UnsupportedError, library
from sampan.cuda.views import WIDEST_ACCESS, View, merge_axes

# The numbers of cudaDataType_t and cublasComputeType_t, which both bindings take as integers.
_DATA_TYPES = {DType.FLOAT32: 0, DType.FLOAT64: 1, DType.FLOAT16: 2, DType.BFLOAT16: 14}
_COMPUTE_32F, _COMPUTE_64F = 68, 70
_DEFAULT_ALGORITHM = -1

# What cuBLAS's manual recommends for Hopper, which is more than earlier GPUs need.
_WORKSPACE_BYTES = 32 << 20
_LARGEST_SIZE = 2**31 - 1
# A batch is a grid's third axis.
_LARGEST_BATCH = 65535


class _Matrix(NamedTuple):
    """How cuBLAS, whose matrices are column-major, is to read the transpose of an operand."""

    dtype: int
    is_transposed: bool
    rows: int
    columns: int
    leading: int
    batch_stride: int
    alignment: int


def _matrix(x: View) -> _Matrix | None:
    """Describe the last two axes of a view of three, or return None if it must be copied."""
    if x.is_on_host or x.strides[0] < 0:
        return None
    for is_transposed, (batch, columns, rows), (batch_stride, leading, step) in (
        (False, x.shape, x.strides),
        (True, x.transposed().shape, x.transposed().strides),
    ):
        leading, batch_stride = leading if columns > 1 else rows, batch_stride * (batch > 1)
        if (step == 1 or rows == 1) and rows <= leading <= _LARGEST_SIZE:
            size = x.dtype.itemsize
            alignment = math.gcd(x.alignment, batch_stride * size, leading * size)
            layout = rows, columns, leading, batch_stride
            return _Matrix(_DATA_TYPES[x.dtype], is_transposed, *layout, alignment)
    return None


@functools.cache
def _bindings() -> Any:
    return importlib.import_module("nvmath.bindings.cublasLt")


@functools.cache
def lt_handle(device: int) -> int | None:
    """Return cuBLASLt's handle, or None if the bindings or the library are missing."""
    library(device)
    try:
        return int(_bindings().create())
    except Exception:  # The bindings have an error for each thing that may be missing.
        return None


def _set(kind: str, owner: int, attribute: Any, value: int) -> None:
    """Set an attribute of a matmul_desc, a matrix_layout or a matmul_preference."""
    lt = _bindings()
    held = np.array(value, getattr(lt, f"get_{kind}_attribute_dtype")(attribute))
    getattr(lt, f"{kind}_set_attribute")(owner, attribute, held.ctypes.data, held.itemsize)


class _LtProduct:
    """One product's descriptors, and the algorithm that cuBLASLt's heuristic chose for them."""

    def __init__(
        self, handle: int, matrices: tuple[_Matrix, ...], batch: int, has_bias: bool
    ) -> None:
        self._lt = lt = _bindings()
        self._handle, self._lock = handle, threading.Lock()
        is_double = matrices[2].dtype == _DATA_TYPES[DType.FLOAT64]
        scale = _DATA_TYPES[DType.FLOAT64 if is_double else DType.FLOAT32]
        self._product = lt.matmul_desc_create(_COMPUTE_64F if is_double else _COMPUTE_32F, scale)
        weakref.finalize(self, lt.matmul_desc_destroy, self._product).atexit = False
        attributes = lt.MatmulDescAttribute
        _set("matmul_desc", self._product, attributes.TRANSA, matrices[0].is_transposed)
        _set("matmul_desc", self._product, attributes.TRANSB, matrices[1].is_transposed)
        if has_bias:
            _set("matmul_desc", self._product, attributes.EPILOGUE, lt.Epilogue.BIAS)
            # The heuristic may look at this address's alignment. Each call sets the real one.
            _set("matmul_desc", self._product, attributes.BIAS_POINTER, WIDEST_ACCESS)
        self._layouts = [self._layout(each, batch) for each in matrices]
        self._found = self._search(matrices)
        self.workspace_bytes = int(self._found["workspace_size"][0])
        self._algorithm = self._found["algo"].ctypes.data

    def _layout(self, matrix: _Matrix, batch: int) -> int:
        lt, attributes = self._lt, self._lt.MatrixLayoutAttribute
        layout = lt.matrix_layout_create(matrix.dtype, matrix.rows, matrix.columns, matrix.leading)
        weakref.finalize(self, lt.matrix_layout_destroy, layout).atexit = False
        if batch > 1:
            _set("matrix_layout", layout, attributes.BATCH_COUNT, batch)
            _set("matrix_layout", layout, attributes.STRIDED_BATCH_OFFSET, matrix.batch_stride)
        return int(layout)

    def _search(self, matrices: tuple[_Matrix, ...]) -> Any:
        lt, attributes = self._lt, self._lt.MatmulPreferenceAttribute
        found, count = np.zeros(1, lt.matmul_heuristic_result_dtype), np.zeros(1, np.int32)
        settings = {
            attributes.MAX_WORKSPACE_BYTES: _WORKSPACE_BYTES,
            # The other schemes would add the parts of a split sum in half precision.
            attributes.REDUCTION_SCHEME_MASK: lt.ReductionScheme.COMPUTE_TYPE,
            # The heuristic would otherwise count on 256 bytes.
            attributes.MIN_ALIGNMENT_A_BYTES: matrices[0].alignment,
            attributes.MIN_ALIGNMENT_B_BYTES: matrices[1].alignment,
            attributes.MIN_ALIGNMENT_C_BYTES: matrices[2].alignment,
            attributes.MIN_ALIGNMENT_D_BYTES: matrices[2].alignment,
        }
        preference = lt.matmul_preference_create()
        try:
            for attribute, value in settings.items():
                _set("matmul_preference", preference, attribute, value)
            layouts = *self._layouts, self._layouts[2]
            results = 1, found.ctypes.data, count.ctypes.data
            lt.matmul_algo_get_heuristic(
                self._handle, self._product, *layouts, preference, *results
            )
        finally:
            lt.matmul_preference_destroy(preference)
        if not count[0] or found["state"][0]:
            raise UnsupportedError("cuBLASLt has no algorithm for this product.")
        return found

    def __call__(
        self, alpha: int, a: int, b: int, beta: int, c: int, bias: int, workspace: int, stream: int
    ) -> None:
        (of_a, of_b, of_c), lt = self._layouts, self._lt
        operands = alpha, a, of_a, b, of_b, beta, c, of_c, c, of_c
        # The descriptor holds the bias's address, and the call lets other threads run.
        with self._lock:
            if bias:
                _set("matmul_desc", self._product, lt.MatmulDescAttribute.BIAS_POINTER, bias)
            rest = self._algorithm, workspace, self.workspace_bytes, stream
            lt.matmul(self._handle, self._product, *operands, *rest)


@functools.lru_cache(maxsize=4096)
def _lt_product(
    device: int, matrices: tuple[_Matrix, ...], batch: int, has_bias: bool
) -> _LtProduct | None:
    if (handle := lt_handle(device)) is not None:
        with contextlib.suppress(UnsupportedError, _bindings().cuBLASLtError):
            return _LtProduct(handle, matrices, batch, has_bias)
    return None


def _by_cublas(cuda: Any, *arguments: int) -> None:
    graphs.note_host_work()  # CuPy refuses cuBLAS during a capture.
    cuda.cublas.gemmStridedBatchedEx(cuda.device.get_cublas_handle(), *arguments)


def _multiply(go: Launcher, c: View, a: View, b: View, bias: View | None, adds: bool) -> None:
    """Launch a product of views of three axes that cuBLAS can read."""
    # In column-major terms, the transpose of c is that of b times that of a.
    matrices = tuple(each for x in (b, a, c) if (each := _matrix(x)))
    (batch, rows, columns), product = c.shape, None
    if bias is not None and bias.size == columns == bias.shape[-1] and batch == 1:
        product = _lt_product(go.device, matrices, 1, True)
    if bias is not None and product is None:
        copy(go, c, bias)
        bias, adds = None, True
    alpha, beta = (go.host_number(number(each, c.dtype)) for each in (1, adds))
    if product := product or _lt_product(go.device, matrices, batch, False):
        vector = 0 if bias is None else dense(go, bias, alignment=WIDEST_ACCESS)
        memory = go.library_workspace(product.workspace_bytes)
        go.call(product, alpha, b, a, beta, c, vector, memory, go.stream)
        return
    first, second, third = (
        (x, each.dtype, each.leading, each.batch_stride)
        for x, each in zip((b, a, c), matrices, strict=True)
    )
    go.call(
        _by_cublas,
        library(go.device).cuda,
        *(int(each.is_transposed) for each in matrices[:2]),
        *(columns, rows, a.shape[2], alpha, *first, *second, beta, *third, batch),
        _COMPUTE_64F if c.dtype is DType.FLOAT64 else _COMPUTE_32F,
        _DEFAULT_ALGORITHM,
    )


def _batched(x: View) -> View | None:
    """Return ``x`` with one batch axis, or None if cuBLAS could not read it where it is."""
    axes = merge_axes(x.shape[:-2], x.strides[:-2]) or [(1, (0,))]
    (size, (step,)), *others = axes
    view = x.laid_out([size, *x.shape[-2:]], [step, *x.strides[-2:]])
    return None if others or _matrix(view) is None else view


def _operand(go: Launcher, x: View, batch: tuple[int, ...]) -> View:
    # A copy repeats the batch only if nothing else helps.
    if (found := _batched(x.broadcast_to([*batch, *x.shape[-2:]]))) is not None:
        return found
    own = x.shape[:-2] if math.prod(x.shape[:-2]) == 1 else batch
    copied = dense(go, x.broadcast_to([*own, *x.shape[-2:]])).reshape(-1, *x.shape[-2:])
    return copied.broadcast_to([math.prod(batch), *x.shape[-2:]])


def gemm(
    go: Launcher, c: View, a: View, b: View, bias: View | None = None, adds: bool = False
) -> None:
    """Launch ``c = a @ b + bias``, or with ``adds`` ``c += a @ b``, with sums in float32 at least.

    The batches of ``a`` and ``b`` are broadcast, and ``bias`` to one matrix. ``c`` may be float32
    beside half precision. Its rows must be contiguous, and its batch axes must merge into one.
    """
    if (
        math.prod(b.shape[:-2]) == 1
        and a.ndim > 2
        and c.is_dense
        and (bias is None or bias.size == bias.shape[-1])
    ):
        # One tall product is far quicker than many.
        if (rows := _batched(a.select(*[slice(None)] * (a.ndim - 1), None))) is None:
            rows = dense(go, a).reshape(-1, 1, a.shape[-1])
        a, c = rows.select(slice(None), 0), c.reshape(-1, c.shape[-1])
    if max(*a.shape[-2:], b.shape[-1]) > _LARGEST_SIZE or (target := _batched(c)) is None:
        raise UnsupportedError("cuBLAS counts in 32 bits.")
    a, b = _operand(go, a, c.shape[:-2]), _operand(go, b, c.shape[:-2])
    for start in range(0, target.shape[0], _LARGEST_BATCH):
        c, left, right = (x.narrow(0, start, _LARGEST_BATCH) for x in (target, a, b))
        _multiply(go, c, left, right, bias, adds)
