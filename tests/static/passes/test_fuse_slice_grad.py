import numpy as np
import pytest
from planning import floats, gradients, planned


class TestSlices:
    @staticmethod
    def names(*indices):
        def function(x):
            return gradients(sum(x[index].sin().sum() for index in indices), x)

        return planned(function, floats(4, 6, 3), tolerance=1e-6)

    def test_the_gradients_of_the_steps_of_a_sequence_are_joined(self):
        names = self.names(*(np.s_[:, step] for step in range(6)))
        assert (names.count("slice_grad"), names.count("concat")) == (0, 1)

    def test_what_no_slice_covers_is_zero(self):
        assert "slice_grad" not in self.names(np.s_[:, -2], np.s_[:, 1:3])

    @pytest.mark.parametrize(
        "other", [np.s_[:, 1:], np.s_[:, ::2], np.s_[3], np.s_[1, 5], np.s_[:, 5:3:-1]]
    )
    def test_other_slices_are_added(self, other):
        assert self.names(np.s_[:, 0], other, np.s_[:, 1:3]).count("slice_grad") == 1
