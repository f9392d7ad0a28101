"""Runs the op sample table forwards. tests/autograd runs it backwards."""

from sampling import check_forward_kernels, check_values, each_row, load_table

TABLE = load_table("op_samples")


@each_row(TABLE)
def test_values_and_dtypes_match_the_reference(sample):
    check_values(sample)


@each_row(TABLE)
def test_kernels_match_their_bodies(sample):
    check_forward_kernels(sample)
