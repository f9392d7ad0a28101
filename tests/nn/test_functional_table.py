"""Runs the sample rows of ``nn.functional`` forwards. tests/paddle runs them backwards."""

from sampling import check_forward_kernels, check_values, each_row, load_table

TABLE = load_table("functional_samples")


@each_row(TABLE)
def test_values_and_dtypes_match_the_reference(sample):
    check_values(sample)


@each_row(TABLE)
def test_kernels_match_their_bodies(sample):
    check_forward_kernels(sample)
