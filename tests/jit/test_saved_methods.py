import pytest
from comparing import assert_close, normal, tensor

from sampan import jit, nn
from sampan.static import InputSpec

SPECS = [InputSpec([None, 3])]


class Coder(nn.Layer):
    def __init__(self):
        super().__init__()
        self.shared, self.extra = nn.Linear(3, 3), nn.Linear(3, 2)

    @jit.to_static(input_spec=SPECS)
    def forward(self, x):
        return self.shared(x)

    @jit.to_static(input_spec=SPECS)
    def encode(self, x):
        return self.extra(self.shared(x))

    @jit.to_static
    def twice(self, x):
        return x * 2


def test_methods_are_saved_and_share_the_parameters(tmp_path):
    model, x = Coder(), tensor(normal(4, 3))
    model.twice(x)
    jit.save(model, tmp_path / "net")
    jit.save(jit.load(tmp_path / "net"), tmp_path / "again")
    loaded = jit.load(tmp_path / "again")
    assert_close(loaded.twice(x), x * 2)
    assert len(loaded.parameters()) == 4
    for each in (model, loaded):
        (each(x).sum() + each.encode(x).square().sum()).backward()
        for parameter in each.parameters():
            parameter.set_value(parameter - 0.1 * parameter.grad)
    assert_close(loaded(x), model(x))
    assert_close(loaded.encode(x), model.encode(x))
    assert len(loaded.program("encode").all_parameters()) == 4


def test_a_method_with_nothing_to_trace_it_for_is_named(tmp_path):
    with pytest.warns(UserWarning, match="method twice is left out"):
        jit.save(Coder(), tmp_path / "net")
    assert hasattr(jit.load(tmp_path / "net"), "encode")


def test_other_files_beside_a_model_are_not_methods(tmp_path):
    model = nn.Linear(3, 2)
    jit.save(model, tmp_path / "net", SPECS)
    model.weight.set_value(normal(3, 2))
    jit.save(model, tmp_path / "net.best", SPECS)
    (tmp_path / "net.config.json").write_text("{}")
    loaded = jit.load(tmp_path / "net")
    assert not hasattr(loaded, "best")
    assert len(loaded.parameters()) == 2
