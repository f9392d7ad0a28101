"""Holds a stand-in to the signature that Cython has written into the real function's docstring."""

import operator
import re

_BITS = {"int": 32, "unsigned int": 33, "size_t": 65, "uint64_t": 65}


def like(real, stand_in):
    """Return ``stand_in``, for as many integers as ``real`` takes and that fit its C types."""
    listed = re.search(r"\((.*?)\)", real.__doc__)[1]
    parameters = [each.strip() for each in listed.split(",") if each.strip() not in ("", "self")]
    is_method = listed.startswith("self")
    kinds = [_BITS.get(each.rpartition(" ")[0], 64) for each in parameters]

    def call(*arguments):
        numbers = list(map(operator.index, arguments[is_method:]))
        assert len(numbers) == len(parameters), (real.__doc__, arguments)
        for number, bits, parameter in zip(numbers, kinds, parameters, strict=True):
            assert -(2 ** (bits - 1)) * (bits % 2 == 0) <= number < 2 ** (bits - 1), parameter
        return stand_in(*arguments[:is_method], *numbers)

    return call
