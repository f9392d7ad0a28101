import pytest
from planning import floats, trace

from sampan.core import ops


def test_arguments_are_read_and_replaced_by_name():
    graph = trace(lambda x: ops.matmul(x, x, transpose_y=True), floats(2, 3))
    (call,), (x,) = graph.instructions, graph.inputs
    assert vars(call.args) == {"x": x, "y": x, "transpose_x": False, "transpose_y": True}
    assert call.with_args(transpose_x=True).arguments == [x, x, True, True]
    assert not call.args.transpose_x
    with pytest.raises(TypeError, match=r"matmul: .*'axis'.* are not its parameters"):
        call.with_args(axis=0)
