import pytest

from sampan.core import ops, to_tensor

IDS = to_tensor([0, 1])


@pytest.mark.parametrize(
    ("call", "error", "words"),
    [
        (lambda: ops.bincount(IDS - 1), ValueError, "non-negative"),
        (lambda: ops.bincount(IDS * (2**63 - 1)), ValueError, "less than"),
    ],
)
def test_bad_arguments_are_refused(call, error, words):
    with pytest.raises(error, match=words):
        call()
