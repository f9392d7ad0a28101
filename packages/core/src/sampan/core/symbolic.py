"""Symbolic sizes: integers that only a run can tell, in a form in which equal ones compare equal.

An `Expr` is a polynomial with integer coefficients. Its variables are symbols, and the results of
functions such as a floor division or a maximum. So any size can be evaluated from its symbols.
Arithmetic whose result is constant gives a plain int.

``==`` tells whether two sizes are surely equal. An ordering that depends on the run gives
`UNDECIDED`, which has no truth value: `certainly` and `possibly` say what to make of it.
"""

from __future__ import annotations

import functools
import itertools
import math
import operator
import weakref
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any, NoReturn, TypeAlias

Dim: TypeAlias = "int | Expr"
_Monomial: TypeAlias = "tuple[_Atom, ...]"
_Bounds: TypeAlias = tuple[float, float]

_NATURAL, _SIGNED = (0, math.inf), (-math.inf, math.inf)
# A product is not multiplied out beyond this many factors, so that none grows exponentially.
_MAX_FACTORS = 256
_MAX_CACHED = 256


class UndecidedError(TypeError):
    """Something that builds a graph needs a number that only a run can tell."""


class Undecided:
    """The result of a comparison that may differ from run to run."""

    def __bool__(self) -> NoReturn:
        raise UndecidedError(
            "an integer is not known until the program runs, but is needed to build it. Give "
            "this op a fixed number."
        )


UNDECIDED = Undecided()
Truth: TypeAlias = "bool | Undecided"


def certainly(truth: Truth) -> bool:
    """Return whether a comparison holds in every run."""
    return not isinstance(truth, Undecided) and bool(truth)


def possibly(truth: Truth) -> bool:
    """Return whether a comparison may hold in some run."""
    return isinstance(truth, Undecided) or bool(truth)


class _Atom:
    """A symbol, or the one object for ``function(*arguments)``. It is younger than those."""

    __slots__ = ("__weakref__", "arguments", "bounds", "function", "serial")
    _serials = itertools.count()

    def __init__(
        self, bounds: _Bounds, function: Callable[..., int] | None = None, arguments: Any = ()
    ) -> None:
        self.bounds, self.function, self.arguments = bounds, function, arguments
        self.serial = next(self._serials)


_applications: weakref.WeakValueDictionary[Any, _Atom] = weakref.WeakValueDictionary()
_age = operator.attrgetter("serial")


def _arithmetic(function: Callable[[Dim, Dim], Any]) -> tuple[Any, Any]:
    """Return an operator's method and its reflection."""
    # A network's layers repeat the same few sums, as do the passes that infer them again.
    cached = functools.lru_cache(_MAX_CACHED)(function)

    def method(self: Expr, other: Any) -> Any:
        return cached(self, other) if isinstance(other, (int, Expr)) else NotImplemented

    def reflected(self: Expr, other: Any) -> Any:
        return cached(other, self) if isinstance(other, int) else NotImplemented

    return method, reflected


class Expr:
    """An integer that depends on symbols. It prints as users know an unknown size."""

    __slots__ = ("_hash", "bounds", "terms")

    def __init__(self, terms: dict[_Monomial, int]) -> None:
        self.terms, self._hash = terms, hash(frozenset(terms.items()))
        self.bounds: _Bounds | None = None

    def __hash__(self) -> int:
        return self._hash

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Expr) and self.terms == other.terms

    def __deepcopy__(self, memo: object) -> Expr:
        return self

    def __repr__(self) -> str:
        return "-1" if _bounds(self)[0] >= 0 else "?"

    __add__, __radd__ = _arithmetic(lambda a, b: _sum([*_terms(a).items(), *_terms(b).items()]))
    __sub__, __rsub__ = _arithmetic(lambda a, b: a + -b)
    __mul__, __rmul__ = _arithmetic(lambda a, b: _multiply(a, b))
    __floordiv__, __rfloordiv__ = _arithmetic(lambda a, b: _divide(a, b))
    __mod__, __rmod__ = _arithmetic(lambda a, b: _remainder(a, b))

    def __neg__(self) -> Any:
        return self * -1

    def __abs__(self) -> Any:
        return greatest(self, -self, 0)

    def __lt__(self, other: Dim) -> Truth:
        low, high = _bounds(self - other)
        return True if high < 0 else False if low >= 0 else UNDECIDED

    def __le__(self, other: Dim) -> Truth:
        return self < other + 1

    def __gt__(self, other: Dim) -> Truth:
        return -self < -other  # type: ignore[no-any-return]

    def __ge__(self, other: Dim) -> Truth:
        return self > other - 1

    def __bool__(self) -> bool:
        return certainly(self > 0) or certainly(self < 0) or bool(UNDECIDED)

    def _as_attribute(self) -> Expr:
        return self


def _terms(size: Dim) -> dict[_Monomial, int]:
    return size.terms if isinstance(size, Expr) else {(): size}


def _sum(terms: Iterable[tuple[_Monomial, int]]) -> Any:
    totals: dict[_Monomial, int] = {}
    for monomial, coefficient in terms:
        totals[monomial] = totals.get(monomial, 0) + coefficient
    kept = {monomial: total for monomial, total in totals.items() if total}
    return Expr(kept) if any(kept) else kept.get((), 0)


def _times(a: _Bounds, b: _Bounds) -> _Bounds:
    corners = [x * y if x and y else 0 for x in a for y in b]
    return min(corners), max(corners)


def _bounds(size: Dim) -> _Bounds:
    """Return limits within which ``size`` lies in every run."""
    if not isinstance(size, Expr):
        return size, size
    if size.bounds is None:
        size.bounds = _sum_bounds(size.terms)
    return size.bounds


def _sum_bounds(terms: dict[_Monomial, int]) -> _Bounds:
    low: float = 0
    high: float = 0
    for monomial, coefficient in terms.items():
        term: _Bounds = coefficient, coefficient
        for atom in monomial:
            term = _times(term, atom.bounds)
        low, high = low + term[0], high + term[1]
    return low, high


def _apply(function: Callable[..., int], arguments: tuple[Any, ...], bounds: _Bounds) -> Dim:
    if bounds[0] == bounds[1]:
        return int(bounds[0])
    atom = _applications.setdefault((function, arguments), _Atom(bounds, function, arguments))
    return Expr({(atom,): 1})


def _operands(size: Dim, function: Callable[..., int]) -> tuple[Any, ...]:
    """Return the arguments if ``size`` is just a result of ``function``, or else nothing."""
    (monomial, coefficient), *others = _terms(size).items()
    is_plain = not others and coefficient == len(monomial) == 1
    return monomial[0].arguments if is_plain and monomial[0].function is function else ()


def _multiply(a: Dim, b: Dim) -> Any:
    factor, size = (a, b) if isinstance(b, Expr) else (b, a)
    if type(factor) is int and isinstance(size, Expr):
        return size if factor == 1 else _sum([(m, c * factor) for m, c in size.terms.items()])
    left, right = _terms(a), _terms(b)
    factors = sum(map(len, left)) * len(right) + sum(map(len, right)) * len(left)
    if factors > _MAX_FACTORS and not (is_known(a) or is_known(b)):
        return _apply(operator.mul, (a, b), _times(_bounds(a), _bounds(b)))
    pairs = itertools.product(left.items(), right.items())
    return _sum((tuple(sorted(m + n, key=_age)), c * d) for (m, c), (n, d) in pairs)


def _leading(size: Dim) -> tuple[_Monomial, int]:
    return max(_terms(size).items(), key=lambda term: (len(term[0]), [*map(_age, term[0])]))


def _exact_quotient(a: Dim, b: Dim) -> Dim | None:
    """Return the polynomial ``a / b``, if there is one."""
    (divisor, scale), quotient = _leading(b), list[tuple[_Monomial, int]]()
    while a != 0:
        monomial, coefficient = _leading(a)
        rest = list(monomial)
        for atom in divisor:
            if atom not in rest:
                return None
            rest.remove(atom)
        if coefficient % scale or len(quotient) > _MAX_FACTORS:
            return None
        quotient.append((tuple(rest), coefficient // scale))
        a -= _sum(quotient[-1:]) * b
    return _sum(quotient)  # type: ignore[no-any-return]


def _divide(a: Dim, b: Dim) -> Any:
    if isinstance(b, Expr):
        if (exact := _exact_quotient(a, b)) is not None:
            return exact
        is_natural = certainly(a >= 0) and certainly(b >= 0)
        return _apply(operator.floordiv, (a, b), _NATURAL if is_natural else _SIGNED)
    if b < 0:
        return -a // -b
    if b == 1:
        return a
    whole = _sum((monomial, c // b) for monomial, c in _terms(a).items())
    rest = a - whole * b
    if isinstance(rest, int):
        return whole
    offset = rest.terms.get((), 0)
    if (common := math.gcd(b, *_terms(rest - offset).values())) > 1:
        return whole + rest // common // (b // common)
    # Two divisions in a row are one, which keeps the sizes in a deep network short.
    if (inner := _operands(rest - offset, operator.floordiv)) and is_known(inner[1]):
        return whole + (inner[0] + offset * inner[1]) // (inner[1] * b)
    low, high = (limit if math.isinf(limit) else limit // b for limit in _bounds(rest))
    return whole + _apply(operator.floordiv, (rest, b), (low, high))


def _remainder(a: Dim, b: Dim) -> Dim:
    if isinstance(b, int) and b > 0:
        rest: Dim = _sum((monomial, c % b) for monomial, c in _terms(a).items())
        return rest if isinstance(rest, int) else _apply(operator.mod, (rest, b), (0, b - 1))
    if _exact_quotient(a, b) is not None:
        return 0
    return _apply(operator.mod, (a, b), _NATURAL if certainly(b >= 0) else _SIGNED)


def symbol(signed: bool = False) -> Expr:
    """Return a new unknown size, or with ``signed`` an integer that may also be negative."""
    return Expr({(_Atom(_SIGNED if signed else _NATURAL),): 1})


def is_symbol(size: object) -> bool:
    """Return whether ``size`` is what `symbol` returned, and not computed from symbols."""
    return isinstance(size, Expr) and symbols_in(size) == {size}


def _expressions(nest: Iterable[Any]) -> Iterator[Expr]:
    for item in nest:
        if isinstance(item, Expr):
            yield item
        elif type(item) is tuple:
            yield from _expressions(item)


def is_known(*sizes: Any) -> bool:
    """Return whether these sizes, or tuples of them, have no symbols."""
    kinds = set(map(type, sizes))
    return Expr not in kinds and (tuple not in kinds or next(_expressions(sizes), None) is None)


def derive(function: Callable[..., int], *arguments: Any) -> Any:
    """Return the size ``function(*arguments)``, which is left uncalled if they have symbols.

    The function is pure, gives nothing negative, and is the same object each time. The arguments
    are hashable, and only tuples may hold sizes.
    """
    return function(*arguments) if is_known(*arguments) else _apply(function, arguments, _NATURAL)


def _size_along(axis: int, function: Callable[..., list[int]], *arguments: Any) -> int:
    return function(*arguments)[axis]


def derive_shape(function: Callable[..., list[int]], rank: int, *arguments: Any) -> list[Any]:
    """Like `derive`, for a function that gives ``rank`` sizes."""
    return [derive(_size_along, axis, function, *arguments) for axis in range(rank)]


def _flattened(function: Callable[..., int], sizes: Iterable[Dim]) -> list[Dim]:
    return sorted({n for size in sizes for n in _operands(size, function) or [size]}, key=hash)


def combine(function: Callable[..., int], sizes: Iterable[Dim]) -> Any:
    """Like `derive`, for a function to which order, grouping and repeats make no difference."""
    first, *others = _flattened(function, sizes)
    return derive(function, first, *others) if others else first


@functools.lru_cache(_MAX_CACHED)
def _extreme(function: Callable[..., Any], sign: int, sizes: tuple[Dim, ...]) -> Any:
    kept: list[Dim] = []
    for size in _flattened(function, sizes):
        if not any(certainly(sign * other >= sign * size) for other in kept):
            kept = [*(each for each in kept if possibly(sign * each > sign * size)), size]
    if len(kept) == 1:
        return kept[0]
    lows, highs = zip(*map(_bounds, kept), strict=True)
    return _apply(function, tuple(kept), (function(lows), function(highs)))


def greatest(*sizes: Dim) -> Any:
    """Return the maximum."""
    return max(sizes) if is_known(*sizes) else _extreme(max, 1, sizes)


def least(*sizes: Dim) -> Any:
    """Return the minimum."""
    return min(sizes) if is_known(*sizes) else _extreme(min, -1, sizes)


def _atoms(size: Dim) -> list[_Atom]:
    """Return all that ``size`` is made of, each after its arguments."""
    found, pending = set[_Atom](), [*_expressions([size])]
    while pending:
        for atom in itertools.chain(*pending.pop().terms):
            if atom not in found:
                found.add(atom)
                pending += _expressions(atom.arguments)
    return sorted(found, key=_age)


def symbols_in(size: Dim) -> set[Expr]:
    """Return the symbols that `evaluate` needs for ``size``."""
    return {Expr({(atom,): 1}) for atom in _atoms(size) if atom.function is None}


def evaluate(size: Dim, bindings: Mapping[Expr, int]) -> int:
    """Return ``size`` in a run that gives its symbols these values. No op's checks are made."""
    values: dict[_Atom, int] = {}

    def value(item: Any) -> Any:
        if isinstance(item, Expr):
            return sum(c * math.prod(map(values.__getitem__, m)) for m, c in item.terms.items())
        return tuple(map(value, item)) if type(item) is tuple else item

    for atom in _atoms(size):
        function = atom.function
        values[atom] = (
            function(*value(atom.arguments)) if function else bindings[Expr({(atom,): 1})]
        )
    return value(size)  # type: ignore[no-any-return]
