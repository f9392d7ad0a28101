"""What a trace must not have done, if it is to equal its Python in every way."""

from __future__ import annotations

from collections import OrderedDict
from collections.abc import Iterator
from typing import Any

from sampan.core import Size, Tensor
from sampan.core.pytree import children
from sampan.jit.context import TracingContext
from sampan.jit.errors import unsupported
from sampan.jit.guards import purity
from sampan.jit.tracer.proxy import Proxy
from sampan.jit.tracer.tracer import Tracer

_BUILT_IN = (list, Size, dict, OrderedDict)


def _parts_of(tree: Any) -> Iterator[Any]:
    """Yield a pytree, and all the containers, keys and leaves in it."""
    yield tree
    if not isinstance(tree, Tensor) and (found := children(tree)) is not None:
        for part in (*(found[0] or ()), *found[1]):
            yield from _parts_of(part)


def require_sound(context: TracingContext, tracer: Tracer, arguments: Any, returned: Any) -> None:
    """Refuse a finished trace whose replay would differ from a call."""
    reachable, made = context.reachable, set(map(id, _parts_of(arguments)))
    results = []
    for part in _parts_of((arguments, returned)):
        if isinstance(part, (list, dict)) and children(part) and type(part) not in _BUILT_IN:
            unsupported(f"a {type(part).__name__} may hold more than its items.")
    for part in _parts_of(returned):
        if isinstance(part, Tensor):
            results.append(tracer.proxy_of(part))
        elif children(part) is None:
            if not (purity.is_immutable(part) or reachable.has_seen(part)):
                unsupported(f"the function returns a new {type(part).__name__} in each call.")
        elif not isinstance(part, tuple):
            # A replay builds each container anew.
            if id(part) in made or reachable.has_seen(part):
                unsupported(f"the function returns a {type(part).__name__} that has another name.")
            made.add(id(part))
    for name in reachable.assigned:
        if any(name in vars(proxy) for proxy in (*tracer.arguments, *results)):
            unsupported(f"the function sets the attribute {name} of a tensor.")
    _require_independent(tracer, results)
    if tracer.has_symbolic_sizes and reachable.type_testers - context.rewritten:
        unsupported("code that is not converted may test the type of a size that is not known.")


def _require_independent(tracer: Tracer, results: list[Proxy]) -> None:
    """Refuse results between which a caller could find a link that one node of the tape hides."""
    made = {id(each): each for each in results if not each._storage.is_input}.values()
    storages = {id(each._storage) for each in made}
    maybe_shared = (other for each in made for other in each._storage.aliases)
    if len(storages) < len(made) or any(m.is_input or id(m) in storages for m in maybe_shared):
        unsupported(
            "one of the function's results may share memory with another, or with an input."
        )
    inputs = [each._storage for each in (*tracer.arguments, *tracer.captured.values())]
    edited = [each for each in inputs if each._value is not each.first and each.has_new_history]
    ends = {each._value for each in (*made, *edited) if not each.stop_gradient}
    following = set(ends)
    for instruction in tracer.instructions:
        sources = [value for value in instruction.reads() if not value.stop_gradient]
        live = [value for value in instruction.outputs if not value.stop_gradient]
        is_following = not following.isdisjoint(sources)
        if ends.intersection(live) and (is_following or not sources):
            unsupported("a result takes a gradient, and is a new leaf or leads to another result.")
        following.update(live if is_following else ())
