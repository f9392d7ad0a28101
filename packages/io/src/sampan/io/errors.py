"""What reading a bad file raises, and the limits that make a file bad."""

from __future__ import annotations

import contextlib
import pickle
from collections.abc import Iterator

# How deep containers in a pickle, or blocks in a program, may nest.
MAX_NESTING = 64
MAX_RANK = 32
# What constructors raise when a pickle gives them the wrong things.
CONSTRUCTOR_ERRORS = (ArithmeticError, AttributeError, LookupError, TypeError, ValueError)


class DamagedFileError(ValueError, RuntimeError):
    """A file is empty, cut short or malformed. Paddle raises either base, by format."""


class UnsafeFileError(ValueError, pickle.UnpicklingError):
    """A pickle refers to more than tensors and plain data."""


class Malformed(Exception):
    """What is wrong with some bytes. `reporting_damage` adds whose bytes they are."""


@contextlib.contextmanager
def reporting_damage(source: object, *error_types: type[Exception]) -> Iterator[None]:
    """Report `Malformed`, and any of ``error_types``, as damage to the file ``source``."""
    try:
        yield
    except Malformed as error:
        raise DamagedFileError(f"{source} is damaged: {error}.") from None
    except UnsafeFileError as error:
        raise UnsafeFileError(f"{source} is refused: {error}.") from None
    except DamagedFileError:
        raise
    except error_types as error:
        cause = f"{type(error).__name__}: {str(error)[:200]}"
        raise DamagedFileError(f"{source} is damaged: it cannot be parsed ({cause}).") from error
