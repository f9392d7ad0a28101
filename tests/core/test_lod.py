import numpy as np
import pytest

from sampan.core import DenseTensor


def test_lengths_and_offsets_describe_the_same_sequences():
    x = DenseTensor([[2, 1], [1, 0, 3]])
    x.set(np.zeros((4, 1)))
    assert x.lod() == [[0, 2, 3], [0, 1, 1, 4]]
    assert x.has_valid_recursive_sequence_lengths()
    x.set_lod([[0, 3, 4]])
    assert x.recursive_sequence_lengths() == [[3, 1]]
    x.set(np.zeros((5, 1)))
    assert not x.has_valid_recursive_sequence_lengths()


@pytest.mark.parametrize(
    ("lod", "error"), [([[0, 3]], ValueError), ([[0, 5, 4]], ValueError), ([0, 4], TypeError)]
)
def test_offsets_that_do_not_divide_the_rows_are_refused(lod, error):
    x = DenseTensor()
    x.set(np.zeros(4))
    with pytest.raises(error, match="set_lod"):
        x.set_lod(lod)
