import weakref
from concurrent.futures import ThreadPoolExecutor

import pytest

from sampan.autograd import backward, grad
from sampan.core import ops, to_tensor
from sampan.core.dispatch.op import op
from sampan.core.dispatch.shape_inference import same_as_first


def leaf(*values):
    return to_tensor(values, "float32", stop_gradient=False)


class TestBackward:
    def test_gradients_add_up_until_they_are_cleared(self):
        x = leaf(1, 2)
        (x * x + x * x + x).backward()
        backward([x * 3, x], [to_tensor([1.0, 0.0]), None])
        assert x.grad.tolist() == [9, 10]
        x.clear_gradient()
        assert x.grad.tolist() == [0, 0]
        x.clear_gradient(set_to_zero=False)
        assert x.grad is None

    def test_clearing_zeroes_a_gradient_that_the_caller_holds(self):
        x = leaf(1)
        (x * 2).backward()
        held = x.grad.detach()
        x.clear_gradient()
        (x * 3).backward()
        assert (held.item(), x.grad.item()) == (0, 3)

    def test_an_assigned_gradient_is_copied(self):
        x, y, zeros = leaf(1), leaf(1), ops.zeros([1])
        x.backward()
        held = x.grad
        x.grad = y.grad = zeros
        (2 * x + 5 * y).backward()
        assert [each.item() for each in (x.grad, held, y.grad, zeros)] == [2, 2, 5, 0]

    def test_threads_lose_none_of_their_gradients_for_one_leaf(self):
        weight = ops.zeros([300, 300]).requires_grad_()
        with ThreadPoolExecutor(4) as pool:
            list(pool.map(lambda _: (weight * 1).sum().backward(), range(400)))
        assert weight.grad.unique().tolist() == [400]

    def test_no_two_gradients_share_memory(self):
        x, y, seed = leaf(1, 2), leaf(3, 4), to_tensor([1.0, 1.0])
        for _ in range(2):
            (x + y).backward(seed)
        assert (x.grad.tolist(), y.grad.tolist(), seed.tolist()) == ([2, 2], [2, 2], [1, 1])

    @pytest.mark.parametrize("hold", [lambda g: g, lambda g: g.reshape([2]), lambda g: g.detach()])
    @pytest.mark.parametrize("held_branch", [0, 1])
    def test_a_sum_of_gradients_leaves_alone_one_that_a_hook_kept(self, hold, held_branch):
        x, held = leaf(1, 2), []
        y = x * 1
        branches = [y + 1, y + 2]
        branches[held_branch].register_hook(lambda g: held.append(hold(g)))
        (branches[0] * 3 + branches[1] * 3).sum().backward()
        assert (held[0].tolist(), x.grad.tolist()) == ([3, 3], [6, 6])

    def test_a_sum_of_gradients_leaves_alone_one_that_went_two_ways(self):
        x = leaf(1, 2)
        a, b = x * 2, x * 3
        early = a * 5
        ((a + b) * 7 + early).sum().backward()
        assert x.grad.tolist() == [2 * (7 + 5) + 3 * 7] * 2

    def test_a_gradient_has_its_tensors_dtype(self):
        x = leaf(1, 2)
        (x * to_tensor([[2.0], [3.0]], "float64")).backward()
        assert (x.grad.dtype, x.grad.tolist()) == (x.dtype, [5, 5])

    def test_a_second_pass_needs_retain_graph(self):
        x = leaf(3)
        y = x * x
        y.backward(retain_graph=True)
        y.backward()
        with pytest.raises(RuntimeError, match="retain_graph=True"):
            y.backward()
        assert x.grad.item() == 12

    def test_a_missing_rule_is_an_error_and_not_a_zero(self):
        @op(infer=same_as_first)
        def example_opaque(xp, x):
            return x

        with pytest.raises(NotImplementedError, match=r"example_opaque: .* respect to x"):
            example_opaque(leaf(1)).backward()

    def test_a_seed_of_the_wrong_shape_is_named(self):
        with pytest.raises(ValueError, match=r"shape \[2\], but its gradient has shape \[3\]"):
            (leaf(1, 2) * 2).backward(ops.ones([3]))

    def test_the_tape_keeps_only_what_the_rules_read(self):
        hidden = leaf(1, 2) * 2
        kept = [hidden + 1, hidden.sum(), hidden * 3]
        assert hidden._is_exclusive()
        kept.append(hidden * hidden)
        assert not hidden._is_exclusive()
        kept[-1].backward()
        assert hidden._is_exclusive()

    def test_a_graph_a_million_ops_deep_runs_and_is_freed(self):
        x = leaf(1)
        hook = lambda gradient: None  # noqa: E731
        y = -x
        y.register_hook(hook)
        watcher = weakref.ref(hook)
        for _ in range(999_999):
            y = -y
        y.backward()
        del y, hook
        assert (x.grad.item(), watcher()) == (1, None)


class TestGrad:
    def test_higher_orders(self):
        x = leaf(2)
        derivative, values = x * x * x, []
        for _ in range(3):
            (derivative,) = grad(derivative, x, create_graph=True)
            values.append(derivative.item())
        assert (values, x.grad) == ([12, 12, 6], None)

    def test_intermediate_tensors_and_blocked_paths(self):
        x = leaf(2)
        hidden = x * 3
        y = hidden * x
        assert [g.item() for g in grad(y, [hidden, x], retain_graph=True)] == [2, 12]
        assert grad(y, x, no_grad_vars=hidden)[0].item() == 6

    def test_unused_inputs(self):
        x, unused = leaf(1), leaf(2)
        assert grad(x * 2, [unused, x], allow_unused=True)[0] is None
        with pytest.raises(ValueError, match=r"input 1.*allow_unused"):
            grad(x * 2, [x, unused])
        with pytest.raises(RuntimeError, match="has no gradient"):
            grad(grad(x * x, x), x)

    def test_an_output_may_appear_only_once(self):
        x = leaf(1)
        with pytest.raises(RuntimeError, match="duplicate"):
            grad([x * 2] * 2, x)

    def test_branches_that_are_not_asked_for_stay_usable(self):
        x, w = leaf(2), leaf(3)
        square = w * w
        grad(x * square, x)
        assert grad(square, w)[0].item() == 6
