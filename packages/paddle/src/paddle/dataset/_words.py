"""Numbers words by how common they are."""

from collections import Counter
from typing import Any


def numbered(counts: Counter[Any], cutoff: int) -> dict[Any, int]:
    """Return ids for the words seen more than ``cutoff`` times, and last for "<unk>"."""
    kept = [word for word, count in counts.items() if count > cutoff]
    kept.sort(key=lambda word: (-counts[word], word.encode() if isinstance(word, str) else word))
    return {word: at for at, word in enumerate([*kept, "<unk>"])}
