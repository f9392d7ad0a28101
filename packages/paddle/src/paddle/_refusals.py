"""Parts of Paddle that Sampan does not offer. Libraries import them, so only using one raises."""

from typing import Any, NoReturn


def refuse(name: str, what: str) -> NoReturn:
    """Raise the error for ``name``, which belongs to the feature ``what``."""
    raise NotImplementedError(
        f"{name}: Sampan does not offer {what}. docs/compatibility.md lists what is left out."
    )


def not_offered(name: str, what: str) -> Any:
    """Return a class that serves imports and ``isinstance``, and raises when it is called."""

    def __new__(*args: Any, **kwargs: Any) -> NoReturn:
        refuse(name, what)

    return type(name, (), {"__new__": __new__, "__doc__": f"Not offered: {what}."})
