"""Cuts text in any script into words and punctuation, and puts them together again.

A punctuation mark keeps the spaces that were next to it, so an opening quote and a closing one are
different words, and a sample is spaced as its source is.
"""

from __future__ import annotations

import itertools
import re
import unicodedata
from collections.abc import Iterable, Sequence

# These scripts put no spaces between words, so each character stands for one.
_UNSPACED = ("CJK", "IDEOGRAPHIC", "HIRAGANA", "KATAKANA", "THAI", "LAO", "KHMER", "MYANMAR")
# Persian and the Indic scripts use the zero-width joiners inside words.
_JOINERS = "\u200c\u200d"


def _kind(character: str) -> str:
    """Return a letter, mark, unspaced letter, apostrophe, punctuation or space as "lmu'p "."""
    category = unicodedata.category(character)[0]
    if category == "M" or character in _JOINERS:
        return "m"
    if category in "LN" or character == "_":
        return "u" if unicodedata.name(character, "").startswith(_UNSPACED) else "l"
    if character in "'\u2019":
        return "'"
    return "p" if category in "PS" else " "


# It matches the characters' kinds, since `re` has no classes for scripts and its \w omits marks.
_WORD = re.compile(r"(?P<word>l(?:[lm]|'l)*|um*)|[p']m*")


def split_words(text: str) -> list[str]:
    """Return the words and punctuation marks of ``text``."""
    text = unicodedata.normalize("NFC", text)
    # A rule or a row of dots is one mark.
    text = re.sub(r"([^\w\s])\1{3,}", r"\1", text)
    kinds = text.translate({ord(character): _kind(character) for character in set(text)}) + " "
    words = []
    for match in _WORD.finditer(kinds):
        start, end = match.span()
        word = text[start:end]
        if match["word"]:
            word = word.replace("\u2019", "'")  # Editors curl the apostrophes that prompts do not.
        else:
            word = " " * (kinds[start - 1] == " ") + word + " " * (kinds[end] == " ")
        words.append(word)
    return words


def _needs_space(before: str, after: str) -> bool:
    return _kind(before[0]) == _kind(after[0]) == "l"


def join_words(words: Sequence[str]) -> str:
    """Return ``words`` as running text."""
    pairs: Iterable[tuple[str, str]] = itertools.pairwise([" ", *words])
    text = "".join(" " * _needs_space(before, word) + word for before, word in pairs)
    return " ".join(text.split())
