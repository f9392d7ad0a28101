from planning import floats, planned, trace

from sampan import static
from sampan.core import loops, no_grad
from sampan.core.ops.copy import overwrite
from sampan.static.passes.dce import prune, prune_deep

X = floats(5, 12)


def test_unused_results_are_not_computed():
    assert planned(lambda x: [x.exp(), x.sum()][1], X) == ["sum"]


def test_a_write_to_state_stays_with_what_it_needs():
    graph = trace(lambda x: [x.sin(), overwrite(x, x.exp()), x][2], X)
    assert [each.op.name for each in prune(graph.instructions, [])] == ["exp", "overwrite"]


def test_unused_results_go_from_branches_loops_and_scans():
    def function(x):
        a, _ = static.cond(x.sum() > 0, lambda: [x + 1, x.exp()], lambda: [x, x])
        b, _ = static.while_loop(lambda u, _: u.sum() < 9, lambda u, v: [u + 1, v.exp()], [a, x])
        _, (c, _) = loops.scan(lambda r, s: (r, (s[0] + r, s[1].exp())), b, (b[0], b[0]), False)
        return c

    with no_grad():  # Or the scan would keep its states for a backward pass.
        graph = trace(function, X)
    for narrow, count in ((prune, 3), (prune_deep, 0)):
        assert "".join(map(str, narrow(graph.instructions, graph.outputs))).count("= exp(") == count
