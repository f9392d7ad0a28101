"""Gets the demo's text, from a file or from Python's manual."""

from __future__ import annotations

_REMEDY = "If it is text, save it as UTF-8 or name its encoding with --encoding."


class TextError(Exception):
    """A text that the demo cannot use. The message is one line for the user."""


def read_text(path: str, limit: int, encoding: str | None = None) -> str:
    """Return up to ``limit`` characters of a file, which is UTF-8 unless ``encoding`` says not."""
    try:
        with open(path, encoding=encoding or "utf-8-sig") as file:
            text = file.read(limit)
    except OSError as error:
        raise TextError(f"cannot read {path!r}: {error.strerror}.") from None
    except LookupError:
        raise TextError(f"{encoding!r} is not a known text encoding.") from None
    except UnicodeError:
        raise TextError(
            f"{path!r} is binary, or is not valid {encoding or 'UTF-8'}. {_REMEDY}"
        ) from None
    if "\0" in text:
        raise TextError(f"{path!r} is binary: it holds zero bytes. {_REMEDY}")
    if not text.strip():
        raise TextError(f"{path!r} is empty.")
    return text


def python_manual() -> str:
    """Return the prose of the reference manual that comes with Python."""
    try:
        from pydoc_data.topics import topics
    except ImportError:
        raise TextError("this Python lacks pydoc_data, so name a text file to train on.") from None
    # Topics repeat one another, and a held-out passage must not also be a training one.
    paragraphs = dict.fromkeys(
        " ".join(paragraph.split())
        for topic in topics.values()
        for paragraph in topic.split("\n\n")
    )
    # Tables, grammar rules and code do not end as a sentence does.
    return "\n\n".join(
        paragraph
        for paragraph in paragraphs
        if paragraph.endswith((".", ":")) and ">>>" not in paragraph
    )
