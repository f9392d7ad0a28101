"""Stand-ins for cuBLASLt's bindings and CuPy's cuBLAS, held to their signatures and manual."""

import ctypes
import itertools
import sys
from types import ModuleType, SimpleNamespace

import ml_dtypes
import numpy as np
from nvmath import CudaDataType, bindings
from nvmath.bindings import cublas as enums
from nvmath.bindings import cublasLt as real

from double.signatures import like

DTYPES = {
    CudaDataType.CUDA_R_32F: np.dtype("float32"),
    CudaDataType.CUDA_R_64F: np.dtype("float64"),
    CudaDataType.CUDA_R_16F: np.dtype("float16"),
    CudaDataType.CUDA_R_16BF: np.dtype(ml_dtypes.bfloat16),
}
SCALES = {enums.ComputeType.COMPUTE_32F: "float32", enums.ComputeType.COMPUTE_64F: "float64"}

calls = []
refusals = set()
"""With "bias" or "all" in it, the heuristic finds no algorithm for such products."""


def array_at(address, shape, strides, dtype):
    assert address % dtype.itemsize == 0
    count = 1 + sum((size - 1) * step for size, step in zip(shape, strides, strict=True))
    memory = (ctypes.c_char * (count * dtype.itemsize)).from_address(address)
    return np.ndarray(shape, dtype, memory, 0, [step * dtype.itemsize for step in strides])


def _layout(type, rows, columns, leading, **batches):
    assert 0 < rows <= leading < 2**31
    assert 0 < columns < 2**31
    defaults = {"BATCH_COUNT": 1, "STRIDED_BATCH_OFFSET": 0}
    return (
        {"dtype": DTYPES[type], "shape": (rows, columns), "leading": leading} | defaults | batches
    )


def _product(compute, transposes, layouts, alpha, beta, addresses, bias=0):
    """Check a column-major product, and return a function that computes it."""
    scale = np.dtype(SCALES[compute])
    dtypes = [each["dtype"] for each in layouts]
    assert dtypes[0] == dtypes[1]
    assert dtypes[2] in (dtypes[0], scale)
    assert (scale == "float64") == (dtypes[0] == "float64")
    (batch,) = {each["BATCH_COUNT"] for each in layouts}
    assert 0 < batch <= 65535
    assert all(each["STRIDED_BATCH_OFFSET"] >= 0 for each in layouts)
    (rows, depth), (same, columns) = (
        each["shape"][:: -1 if turn else 1] for each, turn in zip(layouts, transposes, strict=False)
    )
    assert (depth, (rows, columns)) == (same, layouts[2]["shape"])
    alpha, beta = (float(array_at(each, [], [], scale)) for each in (alpha, beta))

    def compute():
        a, b, c = (
            array_at(
                at, [batch, *x["shape"]], [x["STRIDED_BATCH_OFFSET"], 1, x["leading"]], x["dtype"]
            )
            for at, x in zip(addresses, layouts, strict=True)
        )
        a, b = (x.swapaxes(1, 2) if turn else x for x, turn in zip((a, b), transposes, strict=True))
        with np.errstate(all="ignore"):
            total = alpha * (a.astype("float64") @ b.astype("float64"))
            total += beta * c.astype("float64") if beta else 0
            total += array_at(bias, [rows, 1], [1, 0], c.dtype).astype("float64") if bias else 0
            c[...] = total

    return compute


class _Lt:
    """Descriptors are dictionaries, by the names of the real attributes."""

    def __init__(self, enqueue):
        self._enqueue, self._objects, self._numbers = enqueue, {}, itertools.count(1)

    def _new(self, made):
        self._objects[number := next(self._numbers)] = made
        return number

    def create(self):
        return self._new("handle")

    def matmul_desc_create(self, compute, scale):
        assert DTYPES[scale] == SCALES[compute]
        defaults = {"TRANSA": 0, "TRANSB": 0, "EPILOGUE": real.Epilogue.DEFAULT, "BIAS_POINTER": 0}
        return self._new({"compute": compute, **defaults})

    def matrix_layout_create(self, *arguments):
        return self._new(_layout(*arguments))

    def matmul_preference_create(self):
        return self._new({f"MIN_ALIGNMENT_{name}_BYTES": 256 for name in "ABCD"})

    def _set(self, kind, names, owner, attribute, address, size):
        dtype = np.dtype(getattr(real, f"get_{kind}_attribute_dtype")(attribute))
        assert size == dtype.itemsize
        self._objects[owner][names(attribute).name] = int(array_at(address, [], [], dtype))

    def matmul_desc_set_attribute(self, *arguments):
        self._set("matmul_desc", real.MatmulDescAttribute, *arguments)

    def matrix_layout_set_attribute(self, *arguments):
        self._set("matrix_layout", real.MatrixLayoutAttribute, *arguments)

    def matmul_preference_set_attribute(self, *arguments):
        self._set("matmul_preference", real.MatmulPreferenceAttribute, *arguments)

    def matmul_desc_destroy(self, number):
        del self._objects[number]

    matrix_layout_destroy = matmul_preference_destroy = matmul_desc_destroy

    def matmul_algo_get_heuristic(
        self, handle, product, a, b, c, d, preference, wanted, found, count
    ):
        assert (self._objects[handle], wanted) == ("handle", 1)
        has_bias = self._objects[product]["EPILOGUE"] == real.Epilogue.BIAS
        if "all" in refusals or (has_bias and "bias" in refusals):
            return
        result = real.matmul_heuristic_result_dtype
        result = np.frombuffer((ctypes.c_char * result.itemsize).from_address(found), result)
        self._objects[product]["chosen"] = dict(self._objects[preference]), (a, b, c, d), found
        result["workspace_size"] = min(self._objects[preference]["MAX_WORKSPACE_BYTES"], 1024)
        array_at(count, [], [], np.dtype("int32"))[...] = 1

    def matmul(self, handle, product, alpha, a, of_a, b, of_b, beta, c, of_c, d, of_d, *rest):
        (algorithm, workspace, size, stream), product = rest, self._objects[product]
        preference, chosen_for, found = product["chosen"]
        assert (self._objects[handle], algorithm) == ("handle", found)
        assert (chosen_for, c, of_c) == ((of_a, of_b, of_c, of_d), d, of_d)
        assert (workspace % 256, size) == (0, 1024)
        layouts = [self._objects[each] for each in (of_a, of_b, of_c, of_d)]
        for name, address, layout in zip("ABCD", (a, b, c, d), layouts, strict=True):
            step = layout["STRIDED_BATCH_OFFSET"] * layout["dtype"].itemsize
            assert (address | step) % preference[f"MIN_ALIGNMENT_{name}_BYTES"] == 0
        bias = product["BIAS_POINTER"]
        assert (product["EPILOGUE"] == real.Epilogue.BIAS, bias % 16) == (bias != 0, 0)
        transposes = [enums.Operation(product[name]) for name in ("TRANSA", "TRANSB")]
        calls.append("cuBLASLt")
        work = _product(product["compute"], transposes, layouts[:3], alpha, beta, (a, b, c), bias)
        self._enqueue(stream, work)


def install_lt(enqueue):
    """Replace the bindings. ``enqueue`` gets each product's stream, and what computes it."""
    module, own = ModuleType(real.__name__), _Lt(enqueue)
    for name, value in vars(real).items():
        if name[0] != "_" and (not name.islower() or name.endswith("dtype")):
            setattr(module, name, value)
    for name in dir(own):
        if name[0] != "_":
            setattr(module, name, like(getattr(real, name), getattr(own, name)))
    sys.modules[real.__name__] = bindings.cublasLt = module


def of_cupy(require_no_capture):
    """Return what stands for ``cupy.cuda.cublas``."""
    from cupy_backends.cuda.libs import cublas

    def gemm(handle, turn_a, turn_b, m, n, k, alpha, *rest):
        a, b, beta, c, (batch, compute, algorithm) = (
            rest[:4],
            rest[4:8],
            rest[8],
            rest[9:13],
            rest[13:],
        )
        require_no_capture("Calling cuBLAS")
        assert (handle, algorithm) == (1, cublas.CUBLAS_GEMM_DEFAULT)
        shapes = (m, k)[:: -1 if turn_a else 1], (k, n)[:: -1 if turn_b else 1], (m, n)
        layouts = [
            _layout(type, *shape, leading, BATCH_COUNT=batch, STRIDED_BATCH_OFFSET=step)
            for (_, type, leading, step), shape in zip((a, b, c), shapes, strict=True)
        ]
        calls.append("cuBLAS")
        _product(compute, (turn_a, turn_b), layouts, alpha, beta, (a[0], b[0], c[0]))()

    return SimpleNamespace(gemmStridedBatchedEx=like(cublas.gemmStridedBatchedEx, gemm))
