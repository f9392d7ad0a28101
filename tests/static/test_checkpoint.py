import numpy as np
import pytest
from running import run, start, weight

from sampan import io, static
from sampan.core import ops, state, to_tensor
from sampan.core.dispatch.modes import using_mode
from sampan.static import checkpoint


@pytest.fixture
def variables(program):
    found = weight("w"), state.new_state("steps", lambda: ops.ones([1], "int64"))
    start()
    return found


def values(variables):
    return [each.tolist() for each in run(list(variables))]


def spoil(variables):
    for each in variables:
        each.set_value(np.zeros(each.shape, each.dtype.label))


@pytest.mark.parametrize("filename", [None, "all"])
def test_variables_come_back_from_one_file_or_many(variables, tmp_path, filename):
    checkpoint.save_vars(None, tmp_path, filename=filename)
    spoil(variables)
    checkpoint.load_vars(None, tmp_path, filename=filename)
    assert values(variables) == [[2, 2, 2], [1]]


def test_a_predicate_picks_the_variables(variables, tmp_path):
    checkpoint.save_vars(None, tmp_path, predicate=checkpoint.is_parameter)
    assert list(checkpoint.load_program_state(tmp_path)) == ["w"]
    spoil(variables)
    with pytest.warns(UserWarning, match="no value for .*steps"):
        checkpoint.load(None, tmp_path, static.Executor())
    assert values(variables) == [[2, 2, 2], [0]]


def test_one_file_needs_its_variables_and_an_executor(variables, tmp_path):
    checkpoint.save_vars(None, tmp_path, vars=variables, filename="all")
    with pytest.raises(ValueError, match="var_list must give"):
        checkpoint.load_program_state(tmp_path / "all")
    with pytest.raises(ValueError, match="needs an executor"):
        checkpoint.load(None, tmp_path / "all")
    with pytest.raises(FileNotFoundError):
        checkpoint.load_program_state(tmp_path / "none")


def test_parameters_and_other_state_load_from_their_pickles(program, variables, tmp_path):
    with using_mode(None):
        io.save({"w": to_tensor([4.0, 5.0, 6.0])}, str(tmp_path / "m.pdparams"))
        io.save({"steps": to_tensor(7)}, str(tmp_path / "m.pdopt"))
    checkpoint.load(program, tmp_path / "m.pdparams")
    assert values(variables) == [[4, 5, 6], [7]]


def test_a_value_that_does_not_fit_loads_none(program, variables):
    with pytest.raises(RuntimeError, match=r"steps is int64\[1\] in the program"):
        program.set_state_dict({"w": np.ones(3, "float32"), "steps": np.ones(2, "int64")})
    assert values(variables) == [[2, 2, 2], [1]]
    with pytest.warns(UserWarning, match="no use for .*other"):
        checkpoint.set_program_state(program, {"w": np.ones(3, "float32"), "other": np.ones(1)})
    assert np.array(program.state_dict("param")["w"]).tolist() == [1, 1, 1]
    assert list(program.state_dict("opt")) == ["steps"]


def test_state_that_was_never_initialized_is_not_saved(program, tmp_path):
    weight()
    with pytest.raises(RuntimeError, match="w is not initialized"):
        checkpoint.save_vars(None, tmp_path)
