"""Every kernel compiles with NVRTC, which needs no driver."""

import re

import pytest
from cupy_backends.cuda.libs import nvrtc

from sampan.core.dispatch.op import Role, registered_ops
from sampan.cuda.fusion import chain_source
from sampan.cuda.nvrtc import OPTIONS, SOURCES, source_of
from sampan.kernels import _native

LINKS = [
    op
    for name, op in registered_ops().items()
    if _native.kernel_kind(name) == 3 and all(each.role is Role.TENSOR for each in op.parameters)
]
CODE = [
    n for at, op in enumerate(LINKS) for n in [at, *[0, 1, 2][: len(op.parameters)], -1, -1][:4]
]
EVERY_LINK = " ".join(op.name for op in LINKS), tuple(CODE), tuple(range(len(LINKS)))
TEXTS = {path.name: source_of(path.name) for path in SOURCES.glob("*.cu")}
TEXTS |= {
    f"chain of rank {rank}": chain_source((True, False, False), rank, *EVERY_LINK)
    for rank in (1, 4)
}


@pytest.mark.parametrize("architecture", ["sm_80", "sm_90"])
@pytest.mark.parametrize("name", sorted(TEXTS))
def test_a_source_compiles_without_warnings(name, architecture):
    program = nvrtc.createProgram(TEXTS[name], "kernels.cu", (), ())
    try:
        nvrtc.compileProgram(program, [*OPTIONS, f"-arch={architecture}"])
    finally:
        assert nvrtc.getProgramLog(program) == ""
    binary = nvrtc.getCUBIN(program)
    assert all(kernel.encode() in binary for kernel in re.findall(r"KERNEL (\w+)\(", TEXTS[name]))


def test_every_link_matches_its_op():
    from sampling import assert_close

    from sampan.core import ops
    from sampan.core.ops.fused.elementwise import elementwise_chain

    inputs = [ops.linspace(-4.1, 4.1, 21).reshape([3, 7]), ops.rand([7]), ops.rand([7, 3]).T]
    results = elementwise_chain([x.to("gpu") for x in inputs], *EVERY_LINK)
    for op, result in zip(LINKS, results, strict=True):
        expected = op(*inputs[: len(op.parameters)])
        assert_close(result, expected, "float32", label=op.name)
