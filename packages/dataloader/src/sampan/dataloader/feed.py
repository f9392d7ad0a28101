"""Gives batches the form that an Executor is fed."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from sampan.core.places import Place, as_place
from sampan.dataloader.samplers import batched


def as_places(places: Any) -> list[Place]:
    """Return a list of places for one, for several, or for None."""
    listed = places if isinstance(places, (list, tuple)) else [places]
    return [as_place(place) for place in listed or [None]]


def as_feed(batch: Any, feed_list: Sequence[Any]) -> dict[str, Any]:
    """Return a batch's fields under the names of the variables in ``feed_list``."""
    names = [getattr(variable, "name", variable) for variable in feed_list]
    if isinstance(batch, Mapping):
        batch = [batch[name] for name in names] if set(names) <= set(batch) else [*batch.values()]
    fields = batch if isinstance(batch, (list, tuple)) else [batch]
    if len(fields) != len(names):
        raise ValueError(f"The batch has {len(fields)} fields, but feed_list names {names}.")
    return dict(zip(names, fields, strict=True))


def feeds(
    batches: Iterable[Any], feed_list: Sequence[Any], places: int, drop_last: bool
) -> Iterator[list[dict[str, Any]]]:
    """Yield lists with a feed for each of ``places``."""
    return batched((as_feed(batch, feed_list) for batch in batches), places, drop_last)
