"""Runs the op sample table forwards. tests/autograd runs it backwards."""

from sampling import check_kernels, check_values, each_row, load_table, strided

from sampan.core import to_tensor

TABLE = load_table("op_samples")


@each_row(TABLE)
def test_values_and_dtypes_match_the_reference(sample):
    check_values(sample)


@each_row(TABLE)
def test_kernels_match_their_bodies(sample):
    arrays = [array for _, array in sample.arrays(sample.dtypes[0])]

    def run():
        for layout in (to_tensor, strided):
            sample.call(sample.function, map(layout, arrays))

    check_kernels(run, sample.slack)
