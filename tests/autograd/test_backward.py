import gc
import weakref
from concurrent.futures import ThreadPoolExecutor

import pytest

from sampan.autograd import backward, grad
from sampan.core import enable_grad, is_grad_enabled, no_grad, ops, set_grad_enabled, to_tensor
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


class TestGradMode:
    def test_blocks_and_decorators(self):
        x = leaf(1)
        with no_grad():
            assert (x * 2).stop_gradient
            with enable_grad():
                assert not (x * 2).stop_gradient
        with set_grad_enabled(False):
            assert not is_grad_enabled()
        for decorator in (no_grad, no_grad(), set_grad_enabled(False)):
            assert not decorator(is_grad_enabled)()
        assert is_grad_enabled()

    def test_a_generator_has_the_mode_only_while_it_runs(self):
        @no_grad()
        def modes():
            yield is_grad_enabled()
            yield is_grad_enabled()

        assert [(inside, is_grad_enabled()) for inside in modes()] == [(False, True)] * 2

    def test_each_thread_has_its_own(self):
        with no_grad(), ThreadPoolExecutor(1) as thread:
            assert thread.submit(is_grad_enabled).result()


class TestHooks:
    def test_hooks_see_the_total_in_order_and_can_be_removed(self):
        x = leaf(1)
        hidden = x * 1
        hidden.register_hook(lambda g: g + 1)
        doubling = hidden.register_hook(lambda g: g * 2)
        y = hidden + hidden
        assert grad(y, x, retain_graph=True)[0].item() == 6
        assert (doubling.remove(), doubling.remove()) == (True, False)
        assert grad(y, x)[0].item() == 3

    def test_a_hook_that_edits_its_gradient_affects_no_other(self):
        x, y = leaf(1, 1), leaf(1, 1)
        y.register_hook(lambda g: g.__setitem__(0, 5))
        (x + y).sum().backward()
        assert (x.grad.tolist(), y.grad.tolist()) == ([1, 1], [5, 1])

    def test_bad_hooks_are_named(self):
        x = leaf(1)
        x.register_hook(lambda g: ops.ones([3]))
        with pytest.raises(ValueError, match=r"shape \[3\]"):
            (x * 2).backward()
        with pytest.raises(RuntimeError, match="stop_gradient"):
            to_tensor(1.0).register_hook(print)

    def test_a_hook_that_refers_to_its_tensor_is_collected(self):
        hidden = leaf(1) * 2
        hidden.register_hook(lambda g, tensor=hidden: g * tensor)
        watcher = weakref.ref(hidden)
        del hidden
        gc.collect()
        assert watcher() is None

    @pytest.mark.parametrize(("is_hooked_first", "kept"), [(False, 3), (True, 30)])
    def test_retain_grads_takes_its_turn_among_the_hooks(self, is_hooked_first, kept):
        x = leaf(1)
        inner = x + 1
        steps = [inner.retain_grads, lambda: inner.register_hook(lambda grad: grad * 10)]
        for step in reversed(steps) if is_hooked_first else steps:
            step()
        (inner * 3).backward()
        assert (inner.grad.item(), x.grad.item()) == (kept, 30)

    def test_each_pass_replaces_a_retained_gradient(self):
        x = leaf(1)
        inner = x + 1
        inner.retain_grads()
        (inner * 3).backward(retain_graph=True)
        grad(inner * 5, x)
        assert (inner.grad.item(), x.grad.item()) == (5, 3)

    def test_grad_runs_no_hook_of_a_leaf(self):
        x = leaf(1)
        x.register_hook(lambda grad: grad * 10)
        assert grad(x * 3, x)[0].item() == 3

    def test_retain_grads(self):
        kept, dropped = leaf(1) * 2, leaf(1) * 3
        kept.retain_grads()
        (kept * dropped).backward()
        assert (kept.grad.item(), dropped.grad) == (3, None)


class TestInPlace:
    def test_editing_a_saved_input_raises(self):
        hidden = leaf(1, 2) * 2
        square = hidden * hidden
        hidden.add_(hidden)
        with pytest.raises(RuntimeError, match=r"multiply: .* inplace operation has modified"):
            square.backward()

    def test_editing_a_saved_output_through_a_view_raises(self):
        output = leaf(1, 2).exp()
        output.detach()[1:].zero_()
        with pytest.raises(RuntimeError, match="exp: the gradient needs its output"):
            output.backward()

    def test_an_edit_is_differentiated_with_the_old_values(self):
        x, w = leaf(2), leaf(5)
        hidden = x * 1
        hidden.multiply_(w).multiply_(hidden)
        assert [g.item() for g in grad(hidden, [x, w])] == [100, 40]

    def test_a_constant_takes_gradients_once_a_view_of_it_is_written(self):
        w, table = leaf(3), ops.zeros([2, 2])
        column = table[:, 1]
        table[0][1] = w * w
        assert grad(table.sum() + column.sum(), w)[0].item() == 12

    def test_a_leaf_is_edited_only_under_no_grad(self):
        x = leaf(1, 2)
        with pytest.raises(ValueError, match="leaf tensor"):
            x[0] = 7
        with no_grad():
            x[0] = 7
        assert (x.tolist(), x.is_leaf, x.stop_gradient) == ([7, 2], True, False)

    def test_a_leaf_stays_one_when_a_view_of_it_is_edited(self):
        x = leaf(1, 2)
        x[:1].scale_(2)
        (x * x).backward()
        assert (x.is_leaf, x.grad.tolist()) == (True, [4, 4])

    @pytest.mark.parametrize("write", ["set_value", "copy_"])
    def test_after_an_unrecorded_write_backward_reads_the_new_values(self, write):
        x, weight = leaf(1, 1), leaf(2, 3)
        y = x * weight
        getattr(weight, write)(to_tensor([7.0, 8.0]))
        y.backward()
        assert (x.grad.tolist(), weight.grad.tolist()) == ([7, 8], [1, 1])

    @pytest.mark.parametrize(
        ("view", "expected"),
        [
            (lambda x: x.diagonal(), [0, 1, 1, 11]),
            (lambda x: x.flatten().unfold(0, 1, 3), [0, 1, 1, 11]),
            (lambda x: x[1].as_strided([2], [2], 4), [1, 0, 1, 11]),
            (lambda x: ops.as_complex(x).imag(), [1, 0, 1, 11]),
        ],
    )
    def test_a_write_through_any_view_enters_its_sources_history(self, view, expected):
        x = leaf(1, 2, 3, 4)
        source = x.reshape([2, 2]) * 1
        earlier = view(source)
        view(source)[0] = 0
        (source.sum() + 10 * earlier.sum()).backward()
        assert x.grad.tolist() == expected

    def test_a_recorded_edit_of_overlapping_windows_is_refused(self):
        source = leaf(1, 2, 3) * 1
        with pytest.raises(ValueError, match="overlap"):
            source.unfold(0, 2, 1)[0] = 0
        assert source.tolist() == [1, 2, 3]

    def test_a_result_that_does_not_fit_changes_nothing(self):
        x = to_tensor([1, 2])
        with pytest.raises(TypeError, match="float32"):
            x.add_(to_tensor(0.5))
        with pytest.raises(ValueError, match=r"\[3, 2\]"):
            x.add_(ops.ones([3, 2], "int64"))
        assert x.tolist() == [1, 2]
