import numpy as np
import pytest

import sampan.inference  # noqa: F401
from sampan import static
from sampan.static.static_mode import recording_into


def test_a_program_takes_paddles_ops_and_survives_its_bytes():
    program, array = static.Program(), np.float32([1, 2])
    with recording_into(program):
        x = static.data("x", [2])
        out = x * 0
    program.global_block().append_op("add", {"X": [x], "Y": x}, {"Out": out})
    with pytest.raises(ValueError, match="no_such_op"):
        program.global_block().append_op("no_such_op")
    for each in (program, static.Program.parse_from_string(program.serialize_to_string())):
        assert static.Executor().run(each, {"x": array}, [out.name])[0].tolist() == [2, 4]
