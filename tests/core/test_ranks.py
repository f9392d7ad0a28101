import os

import pytest

from sampan.core.ranks import launched_rank


@pytest.mark.parametrize(
    ("variables", "expected"),
    [
        ({}, (0, 1)),
        ({"PMI_RANK": "1", "PMI_SIZE": "4"}, (1, 4)),
        ({"PMI_RANK": "1", "PMI_SIZE": "4", "SLURM_PROCID": "1"}, (0, 1)),
        ({"PADDLE_TRAINER_ID": "2", "PADDLE_TRAINERS_NUM": "3"}, (2, 3)),
    ],
)
def test_the_launchers_variables_give_the_rank(variables, expected, monkeypatch):
    monkeypatch.setattr(os, "environ", variables)
    assert launched_rank() == expected


def test_a_rank_past_the_count_is_refused(monkeypatch):
    monkeypatch.setattr(os, "environ", {"PMI_RANK": "4", "PMI_SIZE": "4"})
    with pytest.raises(ValueError, match="PMI_RANK=4"):
        launched_rank()
