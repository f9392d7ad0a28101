import threading

import pytest

from sampan.core import ops, state, to_tensor
from sampan.core.dispatch import modes
from sampan.core.dispatch.modes import GlobalMode, Mode, overridable, override, using_mode


class Inferring(Mode):
    @override
    def by_phase(self, name, training, inference):
        return inference()


def test_a_mode_takes_over_its_own_hooks_and_passes_on_the_rest():
    with using_mode(Inferring()):
        assert state.by_phase("test", lambda: 1, lambda: 2) == 2
        assert (to_tensor([1]) + 1).tolist() == [2]
    assert state.by_phase("test", lambda: 1, lambda: 2) == 1


@pytest.mark.parametrize("decorator", [overridable, override])
def test_a_hook_must_be_listed(decorator):
    def read_dial():
        pass

    with pytest.raises(TypeError, match="read_dial is not one of the hooks"):
        decorator(read_dial)


def test_a_proxy_answers_for_a_real_tensor():
    x, other = ops.zeros([2]), ops.ones([2])

    class Redirecting(Mode):
        def proxy_for(self, tensor):
            return other if tensor is x else None

    with using_mode(Redirecting()):
        x[0] = 5
        x.stop_gradient = False
        assert (x.tolist(), x.detach().tolist(), x.stop_gradient) == ([5, 1], [5, 1], False)
    assert (x.tolist(), x.stop_gradient, other.stop_gradient) == ([0, 0], True, False)


def test_global_modes_nest_and_see_every_thread():
    x, seen = ops.ones([1]), []

    class Noting(GlobalMode):
        def __call__(self, op, arguments):
            seen.append((self, op.name))
            return super().__call__(op, arguments)

    inner, outer = Noting(), Noting()
    try:
        modes.set_global_mode("inner", inner)
        modes.set_global_mode("outer", outer)
        (thread := threading.Thread(target=lambda: -x)).start()
        thread.join()
    finally:
        modes.set_global_mode("inner", None)
        modes.set_global_mode("outer", None)
    assert seen == [(outer, "neg"), (inner, "neg")]
    assert not modes.has_global_mode()
