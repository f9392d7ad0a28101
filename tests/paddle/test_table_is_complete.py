"""Nothing escapes the sample table: no op, no kernel and no public function."""

import contextlib
import inspect
import sys

import pytest
from gradient_checks import differentiable_rows, run_backward
from sampling import load_table

from sampan.core import fft, linalg, ops, signal, to_tensor
from sampan.core.dispatch.modes import using_mode
from sampan.core.dispatch.op import Op, registered_ops
from sampan.kernels import _native
from sampan.nn import functional

TABLE = load_table("op_samples") | {
    f"nn-{k}": v for k, v in load_table("functional_samples").items()
}


@pytest.fixture(scope="module")
def reached():
    """Run every row, and return the ops called, those that ran natively, and the functions."""
    called, native, bodies, code = set(), set(), [], set()
    run_body = Op._run_body

    def watched_body(op, *arguments):
        results = run_body(op, *arguments)
        bodies.append(op)
        return results

    def mode(op, arguments):
        called.add(op.name)
        before = len(bodies)
        result = op.compute(*arguments)
        if op not in bodies[before:]:
            native.add(op.name)
        return result

    with contextlib.ExitStack() as stack:
        stack.enter_context(pytest.MonkeyPatch.context()).setattr(Op, "_run_body", watched_body)
        stack.enter_context(using_mode(mode))
        stack.callback(sys.setprofile, sys.getprofile())
        sys.setprofile(lambda frame, *_: code.add(frame.f_code))
        for row in TABLE.values():
            row.call(row.function, [to_tensor(array) for _, array in row.arrays(row.dtypes[0])])
        for row in differentiable_rows(TABLE, "float32").values():
            run_backward(row, "float32")
    return called, native, code


def test_every_op_is_sampled(reached):
    # Other packages' ops work on graphs or between processes, and have tests of their own.
    packages = ("sampan.core", "sampan.nn")
    ours = {name for name, op in registered_ops().items() if op.__module__.startswith(packages)}
    assert ours - reached[0] == {"move"}  # It needs two devices, which tests/cuda has.


def test_every_kernel_is_sampled(reached):
    assert set(_native.kernel_names()) - reached[1] == set()


@pytest.mark.parametrize("module", [ops, functional, linalg, fft, signal])
def test_every_public_function_is_sampled(reached, module):
    functions = {name: inspect.unwrap(getattr(module, name)) for name in module.__all__}
    missed = {
        name
        for name, function in functions.items()
        if not isinstance(function, Op) and function.__code__ not in reached[2]
    }
    assert missed == set()
