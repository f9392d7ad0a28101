import random

import pytest
from comparing import assert_close, normal, tensor

from sampan import jit
from sampan.core import ops
from sampan.jit.tracer.strides import reshaped_strides
from sampan.static import InputSpec


def test_a_reshape_is_a_view_where_it_is_eagerly():
    rng = random.Random(0)
    for _ in range(300):
        x = ops.zeros([rng.choice([1, 2, 4, 6]) for _ in range(3)])
        x = x.transpose(rng.sample(range(3), 3))[:, :: rng.choice([1, 2]), : rng.choice([1, 2, 6])]
        shape, rest = [], int(x.size)
        for _ in range(rng.randrange(3)):
            shape.append(rng.choice([n for n in range(1, rest + 1) if rest % n == 0]))
            rest //= shape[-1]
        y = x.reshape([*shape, rest])
        strides = reshaped_strides(x.shape, x.strides, y.shape)
        assert (strides is not None) == y._is_shared_buffer_with(x)
        triples = zip(y.shape, strides or (), y.strides, strict=False)
        assert all(size == 1 or ours == eager for size, ours, eager in triples)


VIEWS = {
    "a slice that is whole only for small sizes": lambda x: x[:, :2].reshape([-1]),
    "a slice that is empty for small sizes": lambda x: x[3:].reshape([-1]),
    "a split of an unknown size": lambda x: x.transpose([1, 0, 2]).reshape([0, -1, 3, 2]),
    "a merge of neighbors": lambda x: x.transpose([2, 0, 1]).reshape([2, -1]),
    "a merge across a transpose": lambda x: x.transpose([1, 0, 2]).reshape([-1, 2]),
}


@pytest.mark.parametrize("name", VIEWS)
def test_an_export_edits_through_a_reshape_as_eager_code_does(name, tmp_path):
    def function(x):
        x = x + 1
        VIEWS[name](x)[0] = 9
        return x

    jit.save(function, tmp_path / "net", [InputSpec([None, None, 2])])
    x = tensor(normal(6, 5, 2), False)
    assert_close(jit.load(tmp_path / "net")(x), function(x))
