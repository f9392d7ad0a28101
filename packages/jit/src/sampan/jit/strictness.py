"""What a trace must not have done, if it is to equal its Python in every way."""

from __future__ import annotations

from collections import OrderedDict
from collections.abc import Iterator
from typing import Any

from sampan.core import Size, Tensor
from sampan.core.pytree import children
from sampan.jit.errors import refuse
from sampan.jit.guards import purity
from sampan.jit.session import Session
from sampan.jit.tracer.handles import Traced
from sampan.jit.tracer.tracer import Tracer

_BUILT_IN = (list, Size, dict, OrderedDict)


def _parts_of(nest: Any) -> Iterator[Any]:
    """Yield a nest, and all the containers, keys and leaves in it."""
    yield nest
    if not isinstance(nest, Tensor) and (found := children(nest)) is not None:
        for part in (*(found[0] or ()), *found[1]):
            yield from _parts_of(part)


def require_exact(session: Session, tracer: Tracer, arguments: Any, returned: Any) -> None:
    """Refuse a finished trace whose replay would differ from a call."""
    reachable, made = session.reachable, set(map(id, _parts_of(arguments)))
    results = []
    for part in _parts_of((arguments, returned)):
        if isinstance(part, (list, dict)) and children(part) and type(part) not in _BUILT_IN:
            refuse(f"a {type(part).__name__} may hold more than its items.")
    for part in _parts_of(returned):
        if isinstance(part, Tensor):
            results.append(tracer.stand_in(part))
        elif children(part) is None:
            if not (purity.is_immutable(part) or reachable.has_seen(part)):
                refuse(f"the function returns a new {type(part).__name__} in each call.")
        elif not isinstance(part, tuple):
            # A replay builds each container anew.
            if id(part) in made or reachable.has_seen(part):
                refuse(f"the function returns a {type(part).__name__} that has another name.")
            made.add(id(part))
    for name in reachable.assigned:
        if any(name in vars(handle) for handle in (*tracer.arguments, *results)):
            refuse(f"the function sets the attribute {name} of a tensor.")
    _require_independent(tracer, results)
    if tracer.has_given_sizes and reachable.type_testers - session.rewritten:
        refuse("code that is not converted may test the type of a size that is not known.")


def _require_independent(tracer: Tracer, results: list[Traced]) -> None:
    """Refuse results between which a caller could find a link that one node of the tape hides."""
    made = {id(each): each for each in results if not each._memory.is_outside}.values()
    memories = {id(each._memory) for each in made}
    maybe_shared = (other for each in made for other in each._memory.entangled)
    if len(memories) < len(made) or any(m.is_outside or id(m) in memories for m in maybe_shared):
        refuse("one of the function's results may share memory with another, or with an input.")
    inputs = [each._memory for each in (*tracer.arguments, *tracer.captured.values())]
    edited = [each for each in inputs if each._value is not each.first and each.has_new_history]
    ends = {each._value for each in (*made, *edited) if not each.stop_gradient}
    following = set(ends)
    for instruction in tracer.instructions:
        sources = [value for value in instruction.reads() if not value.stop_gradient]
        live = [value for value in instruction.outputs if not value.stop_gradient]
        is_following = not following.isdisjoint(sources)
        if ends.intersection(live) and (is_following or not sources):
            refuse("a result takes a gradient, and is a new leaf or leads to another result.")
        following.update(live if is_following else ())
