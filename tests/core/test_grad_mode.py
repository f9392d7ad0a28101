from concurrent.futures import ThreadPoolExecutor

from sampan.core import enable_grad, is_grad_enabled, no_grad, set_grad_enabled, to_tensor


def leaf(*values):
    return to_tensor(values, "float32", stop_gradient=False)


def test_blocks_and_decorators():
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


def test_a_generator_has_the_mode_only_while_it_runs():
    @no_grad()
    def modes():
        yield is_grad_enabled()
        yield is_grad_enabled()

    assert [(inside, is_grad_enabled()) for inside in modes()] == [(False, True)] * 2


def test_each_thread_has_its_own():
    with no_grad(), ThreadPoolExecutor(1) as thread:
        assert thread.submit(is_grad_enabled).result()
