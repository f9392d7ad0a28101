"""Runs the op sample table with sizes and integers that only a run can tell."""

from sampling import each_row, load_table
from size_checks import check_sizes, size_rows


@each_row(size_rows(load_table("op_samples")))
def test_inferred_sizes_are_those_of_the_run(sample, request):
    check_sizes(sample, request.node.name)
