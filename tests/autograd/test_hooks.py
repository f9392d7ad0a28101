import gc
import weakref

import pytest

from sampan.autograd import grad
from sampan.autograd.hooks import listeners
from sampan.core import ops, to_tensor


def leaf(*values):
    return to_tensor(values, "float32", stop_gradient=False)


def test_hooks_see_the_total_in_order_and_can_be_removed():
    x = leaf(1)
    hidden = x * 1
    hidden.register_hook(lambda g: g + 1)
    doubling = hidden.register_hook(lambda g: g * 2)
    y = hidden + hidden
    assert grad(y, x, retain_graph=True)[0].item() == 6
    assert (doubling.remove(), doubling.remove()) == (True, False)
    assert grad(y, x)[0].item() == 3


def test_a_hook_that_edits_its_gradient_affects_no_other():
    x, y = leaf(1, 1), leaf(1, 1)
    y.register_hook(lambda g: g.__setitem__(0, 5))
    (x + y).sum().backward()
    assert (x.grad.tolist(), y.grad.tolist()) == ([1, 1], [5, 1])


def test_bad_hooks_are_named():
    x = leaf(1)
    x.register_hook(lambda g: ops.ones([3]))
    with pytest.raises(ValueError, match=r"shape \[3\]"):
        (x * 2).backward()
    with pytest.raises(RuntimeError, match="stop_gradient"):
        to_tensor(1.0).register_hook(print)


def test_a_hook_that_refers_to_its_tensor_is_collected():
    hidden = leaf(1) * 2
    hidden.register_hook(lambda g, tensor=hidden: g * tensor)
    watcher = weakref.ref(hidden)
    del hidden
    gc.collect()
    assert watcher() is None


@pytest.mark.parametrize(("is_hooked_first", "kept"), [(False, 3), (True, 30)])
def test_retain_grads_takes_its_turn_among_the_hooks(is_hooked_first, kept):
    x = leaf(1)
    inner = x + 1
    steps = [inner.retain_grads, lambda: inner.register_hook(lambda grad: grad * 10)]
    for step in reversed(steps) if is_hooked_first else steps:
        step()
    (inner * 3).backward()
    assert (inner.grad.item(), x.grad.item()) == (kept, 30)


def test_each_pass_replaces_a_retained_gradient():
    x = leaf(1)
    inner = x + 1
    inner.retain_grads()
    (inner * 3).backward(retain_graph=True)
    grad(inner * 5, x)
    assert (inner.grad.item(), x.grad.item()) == (5, 3)


def test_grad_runs_no_hook_of_a_leaf():
    x = leaf(1)
    x.register_hook(lambda grad: grad * 10)
    assert grad(x * 3, x)[0].item() == 3


def test_retain_grads():
    kept, dropped = leaf(1) * 2, leaf(1) * 3
    kept.retain_grads()
    (kept * dropped).backward()
    assert (kept.grad.item(), dropped.grad) == (3, None)


def test_a_listener_hears_of_each_leaf_as_soon_as_it_is_final():
    events, early, late = [], leaf(1), leaf(2)

    class Listener:
        def pass_started(self):
            events.append("started")

        def gradient_stored(self, node, is_final):
            events.append((node.grad.item(), is_final))

        def pass_finished(self):
            events.append("finished")

    listeners.add(listener := Listener())
    hidden = early * 3
    hidden.register_hook(lambda _: events.append("hook"))
    (hidden * late).backward()
    del listener
    (early * 1).backward()
    assert events == ["started", (3, True), "hook", (6, True), "finished"]
