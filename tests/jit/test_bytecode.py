"""Each Python compiles these in its own way, and all must read alike."""

import pytest

from sampan.jit.guards.bytecode import usage_of


@pytest.mark.parametrize(
    "function",
    [
        lambda x: hasattr(x, "rate"),
        lambda x: getattr(x, "rate", 1),
        lambda x: getattr(x.config, "rate", None),
    ],
)
def test_a_literal_name_is_no_reflection(function):
    usage = usage_of(function.__code__)
    assert usage.probes
    assert not usage.reflects
    assert "rate" in usage.foreign


@pytest.mark.parametrize(
    "function",
    [
        lambda x, name: getattr(x, name, "rate"),
        lambda x, name: getattr(x, "rate" + name),
        lambda x, name: getattr(x, "rate" if x else name),
    ],
)
def test_a_computed_name_is_reflection(function):
    assert usage_of(function.__code__).reflects


def test_only_the_attributes_of_self_are_its_own():
    usage = usage_of((lambda self, x: (x * self.own, self * x.other)).__code__)
    assert usage.foreign == {"other"}
