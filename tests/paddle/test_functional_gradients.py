"""Runs the sample rows of ``nn.functional`` backwards and as programs, which nn alone cannot."""

import pytest
from gradient_checks import check_gradient_kernels, check_gradients, differentiable_rows
from program_checks import check_program, program_rows
from sampling import each_row, load_table

TABLE = load_table("functional_samples")
SMOOTH = {name: row for name, row in TABLE.items() if row.differentiable}


@each_row(differentiable_rows(SMOOTH, "float64"))
def test_gradients_match_finite_differences_to_second_order(sample):
    check_gradients(sample)


@each_row(differentiable_rows(TABLE, "float32"))
def test_gradient_kernels_match_their_bodies(sample):
    check_gradient_kernels(sample)


@pytest.mark.parametrize("unknown", [False, True], ids=["known", "unknown"])
@each_row(program_rows(TABLE))
def test_a_program_agrees_with_eager_mode(sample, unknown):
    check_program(sample, unknown)
