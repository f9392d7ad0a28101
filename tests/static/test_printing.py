from running import X, run

from sampan import static
from sampan.static.printing import Style, show, show_gradient


def test_a_value_prints_though_nothing_uses_it_and_no_more_often_than_asked(program, capsys):
    show(static.data("x", [2, 3]), Style("here", "x", dtype=False, elements=2, times=2))
    for _ in range(3):
        run([], x=X)
    lines = ["Variable: x", "  - message: here", "  - shape: [2, 3]", "  - data: [0.0 1.0]"]
    assert capsys.readouterr().out.splitlines() == lines * 2


def test_a_gradient_prints_on_its_way_back(program, capsys):
    x = static.data("x", [2, 3])
    x.stop_gradient = False
    y = show_gradient(x, Style(name="x", shape=False, dtype=False, elements=1))
    assert (run(static.gradients(y * 3, x), x=X)[0] == 3).all()
    assert capsys.readouterr().out.splitlines() == ["Variable: x@GRAD", "  - data: [3.0]"]
