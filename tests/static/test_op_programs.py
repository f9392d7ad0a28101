"""Runs the op sample table as programs."""

import pytest
from program_checks import check_program, program_rows
from sampling import each_row, load_table


@pytest.mark.parametrize("unknown", [False, True], ids=["known", "unknown"])
@each_row(program_rows(load_table("op_samples")))
def test_a_program_agrees_with_eager_mode(sample, unknown):
    check_program(sample, unknown)
