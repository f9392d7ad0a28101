import numpy as np
import pytest

from sampan.core import (
    set_printoptions,
    to_tensor,
)


def test_matches_paddles_layout():
    assert str(to_tensor([[1.5, -200.25], [0.001, 3]])) == (
        "Tensor(shape=[2, 2], dtype=float32, place=Place(cpu), stop_gradient=True,\n"
        "       [[ 1.50000000  , -200.25000000],\n"
        "        [ 0.00100000  ,  3.          ]])"
    )


@pytest.mark.parametrize(
    ("tensor", "text"),
    [
        (to_tensor(2.0), "2."),
        (to_tensor([]), "[]"),
        (to_tensor([True, False]), "[True , False]"),
        (to_tensor([0.5], "bfloat16"), "[0.50000000]"),
        (to_tensor([1j]), "[(0.00000000+1.00000000j)]"),
        (to_tensor(np.arange(2000)), "[0   , 1   , 2   , ..., 1997, 1998, 1999]"),
    ],
)
def test_values(tensor, text):
    assert str(tensor).endswith(f"\n       {text})")


def test_options():
    set_printoptions(precision=2)
    try:
        assert "[0.33]" in str(to_tensor([1 / 3]))
    finally:
        set_printoptions(precision=8)
