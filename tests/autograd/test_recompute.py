from sampan.autograd import recompute
from sampan.core import ops, seed, to_tensor


def test_a_recomputed_block_draws_and_differentiates_as_a_plain_one():
    def run(call):
        seed(3)
        x, weight = (to_tensor([1.0, 2.0], stop_gradient=False) for _ in range(2))
        calls = []

        def block(inputs, *, scale):
            calls.append(None)
            return [inputs[0] * weight * ops.rand([2]) * scale, inputs[0] * 2]

        call(block, [x], scale=to_tensor(3.0))[0].sum().backward()
        return len(calls), x.grad.tolist(), weight.grad.tolist(), ops.rand([1]).tolist()

    plain = run(lambda function, *args, **kwargs: function(*args, **kwargs))
    assert run(recompute) == (2, *plain[1:])
