"""The double's arrays and functions."""

import contextlib
import ctypes
import inspect
import types

import cupy as real
import numpy as np

from double.device import require_no_capture, wait

GENERATOR = real.random.Generator
# These make the host wait: they give it values, or a size that depends on values.
READING = [
    "get",
    "item",
    "tolist",
    "__bool__",
    "__int__",
    "__float__",
    "__complex__",
    "__format__",
    "__str__",
]
SIZING = ["nonzero", "argwhere", "flatnonzero", "unique", "bincount"]
# What the methods of CuPy's ufuncs are known to take.
SCATTERED = ("int32", "uint32", "uint64", "float16", "float32", "float64")
METHODS = {"at": ["add"], "accumulate": ["add", "multiply"], "reduceat": ["add"]}


def unwrap(value):
    if isinstance(value, ndarray):
        return value._host
    if isinstance(value, np.ndarray):
        raise TypeError(f"Unsupported type {type(value)}")
    if isinstance(value, slice) and any(isinstance(n, ndarray) for n in (value.start, value.stop)):
        raise TypeError("slice indices must be integers")
    return type(value)(map(unwrap, value)) if type(value) in (list, tuple) else value


def wrap(value):
    if isinstance(value, (np.ndarray, np.generic)):
        if value.dtype.kind not in "biufc":
            raise ValueError(f"Unsupported dtype {value.dtype}")
        array = object.__new__(ndarray)
        array._host = np.asarray(value)
        return array
    if isinstance(value, (list, tuple)):
        return (list if isinstance(value, list) else tuple)(map(wrap, value))
    return value


def checked(name, theirs, ours):
    """Return ``ours`` on the double's arrays, taking only the calls that ``theirs`` does."""
    signature = None
    with contextlib.suppress(TypeError, ValueError):
        signature = inspect.signature(theirs)

    def call(*args, **kwargs):
        if signature is not None:
            signature.bind(*args, **kwargs)
        require_no_capture(name)
        if name in READING + SIZING:
            wait(name)
        with np.errstate(all="ignore"):
            result = ours(*unwrap(args), **{key: unwrap(value) for key, value in kwargs.items()})
        return result if name in READING else wrap(result)

    return call


class ndarray:
    __array_priority__, __array_ufunc__, __hash__ = 100, None, None

    def __init__(self, shape, dtype, memptr, strides):
        memory = memptr.mem
        buffer = (ctypes.c_char * memory.size).from_address(memory.ptr)
        buffer.owner = memory.owner
        # NumPy checks that the array lies inside the memory.
        self._host = np.ndarray(shape, dtype, buffer, memptr.offset, strides)

    def __array__(self, *args, **kwargs):
        raise TypeError("Implicit conversion to a NumPy array is not allowed.")

    @property
    def data(self):
        return types.SimpleNamespace(ptr=self._host.ctypes.data)

    @property
    def __cuda_array_interface__(self):
        return self._host.__array_interface__ | {"owner": self}

    def __dlpack_device__(self):
        return 2, 0

    def __dlpack__(self, *, stream=None, max_version=None):
        from sampan.core import to_tensor
        from sampan.kernels import _native

        host, code = self._host, to_tensor(np.zeros(0, self.dtype), place="cpu").dtype.code
        strides = [step // host.itemsize for step in host.strides]
        return _native.adopt(self, self.data.ptr, host.shape, strides, code, 0, False).__dlpack__()

    def __iter__(self):
        return map(wrap, self._host)

    def __getitem__(self, key):
        if any(
            isinstance(k, ndarray) and k.dtype == bool
            for k in (key if type(key) is tuple else [key])
        ):
            wait("mask")
        return wrap(self._host[unwrap(key)])

    def get(self):
        wait("get")
        return self._host.copy()


def _attach(name):
    theirs, ours = getattr(real.ndarray, name), getattr(np.ndarray, name)
    if not callable(ours):
        part = property(lambda self: wrap(getattr(self._host, name)))
        setattr(
            ndarray, name, part.setter(lambda self, new: setattr(self._host, name, unwrap(new)))
        )
    elif name.startswith("__i") and name not in ("__int__", "__index__", "__invert__"):
        setattr(
            ndarray, name, lambda self, other: [checked(name, None, ours)(self, other), self][1]
        )
    else:
        setattr(ndarray, name, checked(name, theirs, ours))


for _name in {*dir(real.ndarray)} & {*dir(np.ndarray)} - {*vars(ndarray)}:
    _is_operator = _name.strip("_") in ["eq", "ne", "lt", "le", "gt", "ge", "str", "format"]
    if (_is_operator or _name not in dir(object)) and "array" not in _name and "class" not in _name:
        _attach(_name)


class Ufunc:
    def __init__(self, name):
        self._name, self._ours = name, getattr(np, name)

    def __call__(self, *args, **kwargs):
        assert kwargs.keys() <= {"out", "dtype", "casting"}, kwargs
        return checked(self._name, None, self._ours)(*args, **kwargs)

    def __getattr__(self, method):
        if self._name not in METHODS[method]:
            raise NotImplementedError(f"cupy_{self._name}.{method} is not supported yet")

        def call(array, *args, **kwargs):
            if method == "at" and array.dtype.name not in SCATTERED:
                raise TypeError(f"cupy.add.at only supports {SCATTERED}")
            return checked(method, None, getattr(self._ours, method))(array, *args, **kwargs)

        return call


class Generator:
    def __init__(self, seed):
        self._ours = np.random.default_rng(seed)

    def __getattr__(self, name):
        getattr(GENERATOR, name)
        return checked(name, None, getattr(self._ours, name))


def mirror(name, theirs, ours=np):
    """Return a module with what both CuPy's ``theirs`` and NumPy's ``ours`` have."""

    def find(key):
        if key.startswith("_"):
            return getattr(theirs, key)  # CuPy's own modules look these up.
        offered, own = getattr(theirs, key), getattr(ours, key)
        if key == "default_rng":
            return Generator
        if isinstance(own, types.ModuleType):
            return mirror(f"{name}.{key}", offered, own)
        if isinstance(offered, real.ufunc):
            return Ufunc(key)
        return own if offered is own else checked(key, offered, own)

    module = types.ModuleType(name)
    module.__getattr__ = find
    return module


def array(source, dtype=None, order="K", copy=True):
    if hasattr(source, "__cuda_array_interface__"):
        source = source.__cuda_array_interface__["owner"]._host
    else:
        copy = True
    return wrap(
        np.array(unwrap(source) if type(source) is list else source, dtype, order=order, copy=copy)
    )


OWN = {
    "ndarray": ndarray,
    "array": array,
    "asarray": lambda source, dtype=None, order="K": array(source, dtype, order, None),
    "from_dlpack": lambda source: array(source, copy=None),
}
