"""What ``==``, ``in``, ``is`` and tests of types do with symbolic numbers."""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable
from typing import Any

from sampan.core import Size, Tensor
from sampan.jit.ast_transform.branches import as_condition, not_
from sampan.jit.errors import unsupported
from sampan.jit.tracer.sym_number import MaybeNumber

# Each member costs a comparison in every run.
_MAX_MEMBERS = 64


def _is_symbolic(x: Any) -> bool:
    return any(map(_is_symbolic, x)) if isinstance(x, (list, tuple)) else isinstance(x, MaybeNumber)


def equal(a: Any, b: Any) -> Any:
    """Return ``a == b``."""
    are_sequences = isinstance(a, (list, tuple)) and isinstance(b, (list, tuple))
    if not (are_sequences and _is_symbolic((a, b))):
        return a == b
    are_alike = isinstance(a, list) == isinstance(b, list) or Size in (type(a), type(b))
    if not are_alike or len(a) != len(b):
        return False
    holds = [x is y or as_condition(equal(x, y)) for x, y in zip(a, b, strict=True)]
    return _joined(operator.and_, holds, False)


def _joined(join: Callable[[Any, Any], Any], truths: list[Any], decisive: bool) -> Any:
    if any(each is decisive for each in truths):
        return decisive
    symbolic = [each for each in truths if isinstance(each, Tensor)]
    return functools.reduce(join, symbolic) if symbolic else not decisive


def not_equal(a: Any, b: Any) -> Any:
    """Return ``a != b``."""
    are_sequences = isinstance(a, (list, tuple)) and isinstance(b, (list, tuple))
    return not_(equal(a, b)) if are_sequences and _is_symbolic((a, b)) else a != b


def is_in(item: Any, items: Any) -> Any:
    """Return ``item in items``."""
    if isinstance(items, Tensor) or not _is_symbolic((item, items)):
        return item in items
    if not isinstance(items, (list, tuple, set, frozenset, dict, range)) or (
        len(items) > _MAX_MEMBERS
    ):
        unsupported(f"a symbolic number is looked for in a {type(items).__name__}.")
    return _joined(operator.or_, [x is item or as_condition(equal(item, x)) for x in items], True)


def is_same(a: Any, b: Any) -> Any:
    """Return ``a is b``."""
    if a is b or not (isinstance(a, MaybeNumber) or isinstance(b, MaybeNumber)):
        return a is b
    symbolic, other = (a, b) if isinstance(a, MaybeNumber) else (b, a)
    types = other.pytype.types if isinstance(other, MaybeNumber) else {_type(other)}
    if not symbolic.pytype.types & types:
        return False
    if symbolic.pytype.types != {bool} or types != {bool}:
        unsupported("`is` compares a symbolic number. Use ==.")
    return a == b


def _type(x: Any) -> type:
    return Tensor if isinstance(x, Tensor) else type(x)


def _for_all_types(x: MaybeNumber, question: Callable[[type], Any]) -> Any:
    first, *others = map(question, x.pytype.types)
    if any(each != first for each in others):
        names = " or ".join(sorted(kind.__name__ for kind in x.pytype.types))
        unsupported(
            f"the type of a value is asked for, but it is data-dependent whether it is {names}."
        )
    return first


def is_instance(x: Any, kinds: Any, /) -> Any:
    """Overload ``isinstance``."""
    if isinstance(x, MaybeNumber):
        return _for_all_types(x, lambda kind: issubclass(kind, kinds))
    return isinstance(x, kinds)


def type_of(x: Any, /, *args: Any, **kwargs: Any) -> Any:
    """Overload ``type``."""
    if isinstance(x, MaybeNumber):
        return _for_all_types(x, lambda kind: kind)
    return type(x, *args, **kwargs)


def has_attribute(x: Any, name: str, /) -> Any:
    """Overload ``hasattr``."""
    if isinstance(x, MaybeNumber):
        return _for_all_types(x, lambda kind: hasattr(x if kind is Tensor else kind, name))
    return hasattr(x, name)


def match_subject(subject: Any) -> Any:
    """Return the subject of a ``match`` whose patterns test types or identities."""
    if _is_symbolic(subject):
        unsupported("a match statement tests the type of a symbolic number.")
    return subject
