import pytest
from comparing import tensor

from sampan import jit


@pytest.fixture(autouse=True)
def quiet_afterwards():
    yield
    jit.set_code_level(None)
    jit.set_verbosity(0)


def test_converted_code_is_shown(capsys):
    def flip(x):
        return -x if x.sum() < 0 else x

    jit.set_code_level(also_to_stdout=True)
    function = jit.to_static(flip, full_graph=True)
    function(tensor([1.0]))
    shown = capsys.readouterr()
    assert "if_else" in function.code
    assert function.code in shown.out == shown.err


@pytest.mark.parametrize("level", [0, 1])
def test_the_reason_to_run_eagerly_is_shown(level, capsys):
    jit.set_verbosity(level)
    jit.to_static(lambda x: x * id(x))(tensor([1.0]))
    shown = capsys.readouterr()
    assert (shown.out, "runs eagerly" in shown.err) == ("", bool(level))


def test_a_level_is_an_integer():
    with pytest.raises(TypeError, match="level must be an integer"):
        jit.set_verbosity("3")
