"""Parts of Paddle that Sampan does not offer.

Most are absent, and the error for a missing name says so. The few that libraries import without
using exist, and raise when they are called.
"""

from typing import Any, NoReturn

_SEE = "docs/compatibility.md lists what is left out."


def refuse(name: str, what: str) -> NoReturn:
    """Raise the error for ``name``, which belongs to the feature ``what``."""
    raise NotImplementedError(f"{name}: Sampan does not offer {what}. {_SEE}")


def not_offered(name: str, what: str) -> Any:
    """Return a class that serves imports and ``isinstance``, and raises when it is called."""

    def __new__(*args: Any, **kwargs: Any) -> NoReturn:
        refuse(name, what)

    return type(name, (), {"__new__": __new__, "__doc__": f"Not offered: {what}."})


def absence(module: str, name: str) -> AttributeError:
    """Return the error for a name that ``module`` lacks."""
    reason = f"Sampan does not offer {module}.{name}. {_SEE}"
    return AttributeError(f"module {module!r} has no attribute {name!r}. {reason}")
