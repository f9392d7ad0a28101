"""Beam search, one step at a time, on a LoD of sources and their prefixes."""

from __future__ import annotations

from typing import Any

from paddle.fluid._adapting import layer
from sampan import static
from sampan.core import Tensor, ops
from sampan.core.ops.sizes import positions, size_of
from sampan.inference.lod import lod_of, with_lod
from sampan.nn.functional.sequence import take_rows
from sampan.nn.ops.segment import row_owners, sequence_offsets

__all__ = ["beam_search", "beam_search_decode"]


def _source_rows(caller: str, x: Tensor, level: int) -> Tensor:
    """Return the offsets of a level of the LoD, counted in rows."""
    if not 0 <= level < len(lod := lod_of(x)):
        raise ValueError(
            f"{caller}: {x.name} has {len(lod)} levels of LoD, but needs one for the sources and "
            "one for their prefixes. Declare the start tokens with lod_level=2."
        )
    offsets = lod[level]
    for inner in lod[level + 1 :]:
        offsets = take_rows(inner, offsets)
    return offsets


def _flat(x: Tensor) -> Tensor:
    return with_lod(x.detach().reshape([-1]), [])


def _counts(groups: Tensor, like: Tensor) -> Tensor:
    """Return how often each position of ``like`` occurs in ``groups``."""
    return ops.index_add(ops.zeros_like(like, "int64"), groups, 0, ops.ones_like(groups))


def _where(mask: Tensor) -> Tensor:
    found: Tensor = ops.nonzero(mask)
    return found.reshape([-1])


def _sorted_by(items: Tensor, keys: Tensor, descending: bool = False) -> Tensor:
    return take_rows(items, ops.argsort(take_rows(keys, items), 0, descending, stable=True))


@layer()
def beam_search(
    pre_ids: Tensor,
    pre_scores: Tensor,
    ids: Tensor | None,
    scores: Tensor,
    beam_size: int,
    end_id: int,
    level: int = 0,
    is_accumulated: bool = True,
    name: str | None = None,
    return_parent_idx: bool = False,
) -> tuple[Tensor, ...]:
    """Keep each source's best ``beam_size`` candidates, and return their ids and total scores.

    A row of ``scores`` has a prefix's candidates: totals, or else probabilities. A prefix that has
    ended is its own only candidate, and a source whose best have all ended is dropped. The results'
    LoD divides the prefixes among the sources, and the new rows among the prefixes.
    """
    if beam_size < 1 or scores.ndim != 2:
        raise ValueError(
            f"beam_search: beam_size is {beam_size} and scores has shape {scores.shape}, but they "
            "must be positive, and a matrix."
        )
    lod_of(pre_ids, 2)
    sources = _source_rows("beam_search", scores if lod_of(scores) else pre_ids, level)
    before, has_ended = _flat(pre_scores).unsqueeze(1), (_flat(pre_ids) == end_id).unsqueeze(1)
    totals = scores.detach() if is_accumulated else before + scores.detach().log()
    columns = positions(totals, 1)
    words = _flat(ops.where(has_ended, end_id, columns if ids is None else ids))
    is_candidate = _flat(~has_ended | (columns == 0))
    parents = _flat(positions(totals, 0).expand_as(totals))
    totals = _flat(ops.where(has_ended, before, totals))
    owners = take_rows(row_owners(sources, before), parents)

    ranked = _sorted_by(_sorted_by(_where(is_candidate), totals, True), owners)
    groups = take_rows(owners, ranked)
    starts = sequence_offsets(_counts(groups, sources[1:]))
    best = take_rows(ranked, _where(positions(ranked, 0) - take_rows(starts, groups) < beam_size))
    going_on = take_rows(best, _where(~take_rows(_flat(has_ended), take_rows(parents, best))))
    is_open = _counts(take_rows(owners, going_on), sources[1:]) > 0
    kept = _sorted_by(take_rows(best, _where(take_rows(is_open, take_rows(owners, best)))), parents)

    chosen = take_rows(parents, kept)
    lod = [sources, sequence_offsets(_counts(chosen, _flat(before)))]
    found = [with_lod(take_rows(x, kept).unsqueeze(1), lod) for x in (words, totals)]
    return (*found, with_lod(chosen.astype("int32"), [])) if return_parent_idx else tuple(found)


@layer()
def beam_search_decode(
    ids: Any, scores: Any, beam_size: int, end_id: int, name: str | None = None
) -> tuple[Tensor, Tensor]:
    """Trace back through arrays of `beam_search`'s results. Return the hypotheses' ids and scores.

    Their LoD divides the hypotheses, best first, among the sources, and the ids among those.
    """
    _source_rows("beam_search_decode", first := static.array_read(ids, 0), 1)
    count, slots = size_of(lod_of(first)[0][1:], 0), ops.arange(beam_size)

    def step_back(time: Tensor, rows: Tensor, last: Tensor, *later: Tensor) -> list[Tensor]:
        words, totals = static.array_read(ids, time), _flat(static.array_read(scores, time))
        bounds = _source_rows("beam_search_decode", words, 0).unsqueeze(1)
        # A source's hypotheses end in the last step that has rows for it.
        is_end = rows[:, :1] < 0
        own = bounds[:-1] + slots
        rows = ops.where(is_end, ops.where(own < bounds[1:], own, -1), rows)
        word, total = take_rows(_flat(words), rows, 0), take_rows(totals, rows, 0)
        is_kept = (rows >= 0) & (is_end | (word != end_id))
        return [
            time - 1,
            take_rows(row_owners(lod_of(words)[1], totals), rows, -1),
            ops.where(is_end, ops.where(rows < 0, -float("inf"), total), last),
            *(
                ops.concat([new.unsqueeze(2), old], 2)
                for new, old in zip((word, total, is_kept), later, strict=True)
            ),
        ]

    start = [
        static.array_length(ids) - 1,
        ops.full([count, beam_size], -1, "int64"),
        ops.zeros([count, beam_size], scores.dtype),
        *(ops.zeros([count, beam_size, 0], dtype) for dtype in (ids.dtype, scores.dtype, "bool")),
    ]
    _, _, last, *paths = static.while_loop(lambda time, *_: time >= 0, step_back, start)
    order = ops.argsort(last, 1, True, stable=True).unsqueeze(2)
    words, totals, is_kept = (ops.take_along_axis(x, order, 1) for x in paths)
    lengths = is_kept.astype("int64").sum(2)
    lod = [
        sequence_offsets((lengths > 0).astype("int64").sum(1)),
        sequence_offsets(take_rows(_flat(lengths), _where(_flat(lengths) > 0))),
    ]
    kept = _where(_flat(is_kept))
    return with_lod(take_rows(_flat(words), kept), lod), with_lod(
        take_rows(_flat(totals), kept), lod
    )
