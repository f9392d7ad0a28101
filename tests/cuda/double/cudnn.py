"""The real cuDNN and its frontend, planning for an H100 that is only described to them.

So cuDNN itself accepts or refuses each graph, and sizes a convolution's workspace. Running a plan
is left to a stand-in, which computes what cuDNN's manual says that the op does.
"""

import ctypes
import importlib
import itertools
import json
import sys
from types import ModuleType

import ml_dtypes
import numpy as np

from double.cublas import array_at
from double.kernels import compiled

# For attention the frontend asks CUDA's runtime, which it opens by name, what the device is.
_RUNTIME = """
extern "C" int cudaGetDevice(int* device) { return *device = 0; }
extern "C" int cudaGetDeviceProperties(int* fields, int) {
  constexpr int kMajor = 90, kMinor = 91;
  return fields[kMajor] = 9, fields[kMinor] = 0;
}
"""
ctypes.CDLL(compiled(_RUNTIME, "-Wl,-soname,libcudart.so.13"))
# Nor does cuDNN consider the engines that it compiles at run time, unless it can open a driver.
_DRIVER = """GetErrorName GetErrorString CtxGetCurrent CtxGetLimit CtxPopCurrent CtxPushCurrent
StreamGetCtx DriverGetVersion LinkCreate LinkAddData LinkComplete LinkDestroy LaunchKernel
LaunchKernelEx LaunchCooperativeKernel DeviceGetCount DeviceGet LibraryLoadData LibraryLoadFromFile
LibraryGetKernel LibraryUnload KernelSetAttribute KernelGetAttribute KernelGetFunction
OccupancyMaxPotentialClusterSize"""
_STUB_LIBRARY = 34
_FAILING = "".join(f'extern "C" int cu{x}() {{ return {_STUB_LIBRARY}; }}' for x in _DRIVER.split())
ctypes.CDLL(compiled(_FAILING, "-Wl,-soname,libcuda.so.1"))
real = importlib.import_module("cudnn")

H100 = {
    "deviceName": "NVIDIA H100 80GB HBM3",
    "deviceVer": 900,
    "driverVer": 13000,
    "multiProcessorCount": 132,
    "warpSize": 32,
    "totalGlobalMem": 80 << 30,
    "l2CacheSize": 50 << 20,
    "memoryBusWidth": 5120,
    "smClockRateKHz": 1980000,
    "memClockRateKHz": 2619000,
    "maxSharedMemoryPerBlock": 48 << 10,
    "maxSharedMemoryPerBlockOptin": 227 << 10,
    "maxSharedMemoryPerSM": 228 << 10,
    "reservedSharedMemoryPerBlock": 1024,
    "maxRegistersPerSM": 65536,
    "regsPerBlock": 65536,
    "maxCtasPerSM": 32,
    "maxThreadsPerBlock": 1024,
    "maxThreadsPerSM": 2048,
    "maxGridSize": [2**31 - 1, 65535, 65535],
    "maxBlockSize": [1024, 1024, 64],
    "supportCoopLaunch": 1,
    **dict.fromkeys(["smCountOrigin", "oversizedSharedMemoryPerBlock", "pciDeviceId"], 0),
    **dict.fromkeys(["isTccDriver", "cudaDeviceId"], 0),
}
DTYPES = {
    real.data_type.FLOAT: np.dtype("float32"),
    real.data_type.HALF: np.dtype("float16"),
    real.data_type.BFLOAT16: np.dtype(ml_dtypes.bfloat16),
    real.data_type.INT64: np.dtype("int64"),
}

calls = []


def _taps(x, weight, y, pre_padding, post_padding, stride, dilation):
    """Yield each tap of each group, as its filters, the pixels that it meets, and the results."""
    axes = list(zip(weight.shape[2:], y.shape[2:], stride, dilation, strict=True))
    for (taps, count, step, gap), size in zip(axes, x.shape[2:], strict=True):
        assert count == (size - (taps - 1) * gap - 1) // step + 1
    groups = x.shape[1] // weight.shape[1]
    for parts in zip(
        np.split(weight, groups), np.split(x, groups, 1), np.split(y, groups, 1), strict=True
    ):
        for tap in itertools.product(*map(range, weight.shape[2:])):
            met = (
                slice(at * gap, at * gap + (n - 1) * step + 1, step)
                for at, (_, n, step, gap) in zip(tap, axes, strict=True)
            )
            yield parts[0][(..., *tap)], parts[1][(..., *met)], parts[2]


def _convolve(wanted, x, weight, y, **window):
    pairs = [(0, 0), (0, 0), *zip(window["pre_padding"], window["post_padding"], strict=True)]
    padded = np.pad(x, pairs)
    for filters, pixels, results in _taps(padded, weight, y, **window):
        if wanted == "y":
            results += np.einsum("oc,nc...->no...", filters, pixels)
        elif wanted == "x":
            pixels += np.einsum("oc,no...->nc...", filters, results)
        else:
            filters += np.tensordot(results, pixels, [[0, *range(2, y.ndim)]] * 2)
    x[...] = padded[
        tuple(slice(before, before + n) for (before, _), n in zip(pairs, x.shape, strict=True))
    ]


def _scores(query, key, attn_scale, use_causal_mask, bias=None):
    scores = query @ _per_head(key, query).swapaxes(2, 3) * attn_scale + (
        0 if bias is None else bias
    )
    return np.where(np.tri(*scores.shape[2:]), scores, -np.inf) if use_causal_mask else scores


def _per_head(x, query):
    return x.repeat(query.shape[1] // x.shape[1], 1)


def _attend(query, key, value, out, statistics, *, generate_stats, dropout, **settings):
    scores, (kept, factor) = _scores(query, key, **settings), dropout or (1, 1)
    statistics[...] = np.logaddexp.reduce(scores, 3, keepdims=True)
    out[...] = np.exp(scores - statistics) * kept * factor @ _per_head(value, query)


def _attend_backward(query, key, value, out, dy, statistics, dq, dk, dv, **settings):
    kept, factor, inverse = settings.pop("dropout") or (1, 1, 1)
    del settings["use_deterministic_algorithm"]
    weights = np.exp(_scores(query, key, **settings) - statistics)
    spread = dy @ _per_head(value, query).swapaxes(2, 3) * kept
    grads = weights * (spread - (dy * out).sum(3, keepdims=True) * inverse) * factor
    dq[...] = grads @ _per_head(key, query) * settings["attn_scale"]
    for target, whole in (
        (dk, grads.swapaxes(2, 3) @ query * settings["attn_scale"]),
        (dv, (weights * kept * factor).swapaxes(2, 3) @ dy),
    ):
        target[...] = whole.reshape(*target.shape[:2], -1, *target.shape[2:]).sum(2)


# Each takes the inputs and then the outputs, which start as zeros.
OPS = {
    "sdpa": _attend,
    "sdpa_backward": _attend_backward,
    "conv_fprop": lambda x, weight, y, **window: _convolve("y", x, weight, y, **window),
    "conv_dgrad": lambda y, weight, x, **window: _convolve("x", x, weight, y, **window),
    "conv_wgrad": lambda x, y, weight, **window: _convolve("weight", x, weight, y, **window),
}


class _Graph:
    def __init__(self, owner, *, handle, **settings):
        assert handle in owner.streams
        self._owner, self._layouts = owner, {}
        self._real = real.pygraph(**settings, device_property=owner.properties)

    def _note(self, tensor):
        self._layouts[tensor.get_uid()] = (
            tensor.get_dim(),
            tensor.get_stride(),
            DTYPES[tensor.get_data_type()],
        )

    def tensor(self, **settings):
        self._note(made := self._real.tensor(**settings))
        return made

    def validate(self):
        # As they were asked for, since the frontend later transposes some for its own use.
        for tensor in self._outputs:
            self._note(tensor)
        self._real.validate()

    def build_plans(self):
        # cuDNN has accepted attention by now, but compiles it through the driver.
        if "conv" in self._op:
            self._real.build_plans()

    def get_workspace_size(self):
        return self._real.get_workspace_size() if "conv" in self._op else 0

    def __getattr__(self, name):
        method = getattr(self._real, name)
        if name not in OPS:
            return method

        def add(*tensors, **settings):
            made = method(*tensors, **settings)
            self._op, self._inputs, self._settings = name, tensors, settings
            self._outputs = [
                x for x in (made if isinstance(made, list) else [made]) if x is not None
            ]
            return made

        return add

    def execute(self, addresses, workspace, handle):
        assert addresses.keys() == self._layouts.keys()
        assert all(
            type(each) is int and each % 16 == 0 for each in [*addresses.values(), workspace]
        )
        calls.append(self._op)
        self._owner.enqueue(self._owner.streams[handle], lambda: self._compute(addresses))

    def _compute(self, addresses):
        def array(tensor):
            return array_at(addresses[tensor.get_uid()], *self._layouts[tensor.get_uid()])

        def read(given):
            if isinstance(given, tuple):
                return tuple(map(read, given))
            if not isinstance(given, real.tensor):
                return given
            return array(given).astype("int64" if array(given).dtype.kind == "i" else "float64")

        results = [np.zeros(array(each).shape) for each in self._outputs]
        settings = {name: read(each) for name, each in self._settings.items()}
        with np.errstate(all="ignore"):
            OPS[self._op](*map(read, self._inputs), *results, **settings)
            for tensor, result in zip(self._outputs, results, strict=True):
                array(tensor)[...] = result


class _Frontend(ModuleType):
    def __init__(self, enqueue):
        super().__init__("cudnn")
        self.enqueue, self.streams = enqueue, {}
        self.properties = real.create_device_properties(json.dumps(H100))

    def __getattr__(self, name):
        return getattr(real, name)

    def create_handle(self):
        self.streams[handle := len(self.streams) + 1] = 0
        return handle

    def set_stream(self, handle, stream):
        self.streams[handle] = stream

    def pygraph(self, **settings):
        return _Graph(self, **settings)


def install(enqueue):
    """Replace the frontend. ``enqueue`` gets each plan's stream, and what computes its results."""
    sys.modules["cudnn"] = _Frontend(enqueue)
