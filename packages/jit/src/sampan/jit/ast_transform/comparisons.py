"""What ``==``, ``in``, ``is`` and tests of types do with numbers that only a run can tell."""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable
from typing import Any

from sampan.core import Size, Tensor
from sampan.jit.ast_transform.branches import negate, truth_of
from sampan.jit.errors import refuse
from sampan.jit.tracer.numbers import Disguised

# Each member costs a comparison in every run.
_MOST_MEMBERS = 64


def _is_late(x: Any) -> bool:
    return any(map(_is_late, x)) if isinstance(x, (list, tuple)) else isinstance(x, Disguised)


def equal(a: Any, b: Any) -> Any:
    """Return ``a == b``."""
    are_sequences = isinstance(a, (list, tuple)) and isinstance(b, (list, tuple))
    if not (are_sequences and _is_late((a, b))):
        return a == b
    are_alike = isinstance(a, list) == isinstance(b, list) or Size in (type(a), type(b))
    if not are_alike or len(a) != len(b):
        return False
    holds = [x is y or truth_of(equal(x, y)) for x, y in zip(a, b, strict=True)]
    return _joined(operator.and_, holds, False)


def _joined(join: Callable[[Any, Any], Any], truths: list[Any], decisive: bool) -> Any:
    if any(each is decisive for each in truths):
        return decisive
    late = [each for each in truths if isinstance(each, Tensor)]
    return functools.reduce(join, late) if late else not decisive


def not_equal(a: Any, b: Any) -> Any:
    """Return ``a != b``."""
    are_sequences = isinstance(a, (list, tuple)) and isinstance(b, (list, tuple))
    return negate(equal(a, b)) if are_sequences and _is_late((a, b)) else a != b


def is_in(item: Any, items: Any) -> Any:
    """Return ``item in items``."""
    if isinstance(items, Tensor) or not _is_late((item, items)):
        return item in items
    if not isinstance(items, (list, tuple, set, frozenset, dict, range)) or (
        len(items) > _MOST_MEMBERS
    ):
        refuse(f"a number that only a run can tell is looked for in a {type(items).__name__}.")
    return _joined(operator.or_, [x is item or truth_of(equal(item, x)) for x in items], True)


def is_same(a: Any, b: Any) -> Any:
    """Return ``a is b``."""
    if a is b or not (isinstance(a, Disguised) or isinstance(b, Disguised)):
        return a is b
    late, other = (a, b) if isinstance(a, Disguised) else (b, a)
    types = other.nature.types if isinstance(other, Disguised) else {_type(other)}
    if not late.nature.types & types:
        return False
    if late.nature.types != {bool} or types != {bool}:
        refuse("`is` compares a number that only a run can tell. Use ==.")
    return a == b


def _type(x: Any) -> type:
    return Tensor if isinstance(x, Tensor) else type(x)


def _for_all_types(x: Disguised, question: Callable[[type], Any]) -> Any:
    first, *others = map(question, x.nature.types)
    if any(each != first for each in others):
        names = " or ".join(sorted(kind.__name__ for kind in x.nature.types))
        refuse(f"the type of a value is asked for, but only a run can tell if it is {names}.")
    return first


def is_instance(x: Any, kinds: Any, /) -> Any:
    """Stand in for ``isinstance``."""
    if isinstance(x, Disguised):
        return _for_all_types(x, lambda kind: issubclass(kind, kinds))
    return isinstance(x, kinds)


def type_of(x: Any, /, *args: Any, **kwargs: Any) -> Any:
    """Stand in for ``type``."""
    if isinstance(x, Disguised):
        return _for_all_types(x, lambda kind: kind)
    return type(x, *args, **kwargs)


def has_attribute(x: Any, name: str, /) -> Any:
    """Stand in for ``hasattr``."""
    if isinstance(x, Disguised):
        return _for_all_types(x, lambda kind: hasattr(x if kind is Tensor else kind, name))
    return hasattr(x, name)


def matched(subject: Any) -> Any:
    """Return the subject of a ``match`` whose patterns test types or identities."""
    if _is_late(subject):
        refuse("a match statement tests the type of a number that only a run can tell.")
    return subject
