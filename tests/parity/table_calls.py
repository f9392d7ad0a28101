"""Turns the sample tables into calls of Paddle's public functions, which real Paddle can make."""

import functools
import inspect
import sys

from sampling import load_table
from saved_calls import Call

import paddle
from sampan.core import DType, Tensor, to_tensor
from sampan.core.dispatch.op import Op

MODULES = ["", "nn.functional.", "linalg.", "fft.", "signal.", "vision.ops.", "text."]
LARGEST = 2000


def public_functions():
    """Return for each function of Sampan's its name under ``paddle``."""
    names = {}
    for prefix in MODULES:
        module = functools.reduce(getattr, prefix.split(".")[:-1], paddle)
        for name in dir(module):
            function = vars(module).get(name)
            if callable(function) and not (inspect.isclass(function) or name.strip("_") != name):
                own = inspect.unwrap(function)
                if own not in names or name == getattr(own, "__name__", ""):
                    names[own] = prefix + name
    return names


def plain(x):
    if isinstance(x, (list, tuple)):
        return (list if isinstance(x, list) else tuple)(map(plain, x))
    if isinstance(x, Tensor):
        return x.numpy()
    if isinstance(x, DType):
        return x.label
    if x is None or isinstance(x, (int, float, complex, str)):
        return x
    raise TypeError(x)


def calls_of(sample, names):
    """Return the outermost calls of public functions that a row makes."""
    tensors = [to_tensor(array) for _, array in sample.arrays(sample.dtypes[0])]
    if sum(x.size for x in tensors) > LARGEST:
        return []
    if name := names.get(inspect.unwrap(sample.function)):
        return sample.call(lambda *args, **kwargs: [(name, args, kwargs)], tensors)
    found = []
    by_code = {f.__code__: f for f in names if not isinstance(f, Op) and hasattr(f, "__code__")}

    def watch(frame, event, _):
        caller = frame.f_back.f_code.co_filename
        if event == "call" and (function := by_code.get(frame.f_code)) and "_samples" in caller:
            parameters = inspect.signature(function).parameters
            given = inspect.BoundArguments(
                inspect.signature(function), {name: frame.f_locals[name] for name in parameters}
            )
            while given.arguments:  # Paddle may lack the last parameters.
                name = list(given.arguments)[-1]
                if given.arguments[name] is not parameters[name].default:
                    break
                del given.arguments[name]
            found.append((names[function], given.args, given.kwargs))

    previous = sys.getprofile()
    sys.setprofile(watch)
    try:
        sample.call(sample.function, tensors)
    finally:
        sys.setprofile(previous)
    return found


def table_calls(most):
    """Return by name up to ``most`` calls of each function, spread over its rows."""
    names, found = public_functions(), {}
    for table in ("op_samples", "functional_samples"):
        for sample in load_table(table).values():
            for name, args, kwargs in calls_of(sample, names):
                try:
                    settings = {key: plain(each) for key, each in kwargs.items()}
                    is_random = hasattr(sample.reference, "cdf")
                    call = Call(name, plain(args), settings, is_random, sample.slack)
                except TypeError:
                    continue
                found.setdefault(name, []).append(call)
    return {
        f"{name}-{at}": call
        for name, calls in found.items()
        for at, call in enumerate(calls[:: -(-len(calls) // most)])
    }
