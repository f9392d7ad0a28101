import numpy as np
import pytest
from numpy.testing import assert_allclose
from running import X, run, start, weight

from sampan import static
from sampan.core import no_grad

pytestmark = pytest.mark.usefixtures("program")


class TestGradients:
    def test_parameters_and_intermediates_by_name(self):
        x, w, unused = static.data("x", [None, 3]), weight(), weight("unused")
        hidden = x * w
        pairs = static.append_backward((hidden * hidden).sum())
        assert [(p.name, g.name) for p, g in pairs] == [("w", "w@GRAD")]
        assert static.gradients(hidden, unused) == [None]
        start()
        by_weight, by_hidden = run(["w@GRAD", f"{hidden.name}@GRAD"], x=X)
        assert_allclose(by_weight, 4 * (X * X).sum(0))
        assert_allclose(by_hidden, 4 * X)

    def test_second_order_through_a_fused_gradient(self):
        x = static.data("x", [None, 3])
        x.stop_gradient = False
        (second,) = static.gradients(static.gradients(x.tanh(), x), x)
        expected = -2 * np.tanh(X / 4) / np.cosh(X / 4) ** 2
        assert_allclose(run([second], x=X / 4)[0], expected, atol=1e-6)

    def test_unknown_sizes_that_turn_out_to_broadcast(self):
        a, b = static.data("a", [None, 3]), static.data("b", [None, 3])
        a.stop_gradient = False
        assert_allclose(run(static.gradients(a * b, a), a=X[:1], b=X)[0], [X.sum(0)])

    def test_every_way_to_stop_a_gradient(self):
        w = weight()
        flagged, listed = w * 10, w * 100
        with no_grad():
            silent = w * 1000
        loss = (w + flagged + listed + silent + w.detach()).sum()
        flagged.stop_gradient = True
        static.append_backward(loss, no_grad_set={listed.name})
        start()
        assert run(["w@GRAD"])[0].tolist() == [1, 1, 1]
