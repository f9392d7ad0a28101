"""Parts of Paddle that Sampan does not offer.

Most are absent, and the error for a missing name says so. The few that libraries import without
using exist, and raise when they are called.
"""

import sys
from types import FrameType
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


def absence(module: str, name: str, asker: FrameType) -> Exception:
    """Return the error for the code in ``asker``, which wants a name that ``module`` lacks."""
    from opcode import opname

    path = f"{module}.{name}"
    reason = f"Sampan does not offer {path}. {_SEE}"
    # `from module import name` would replace an AttributeError with a message of its own. It needs
    # one, though, to find a submodule that is still being imported.
    if opname[asker.f_code.co_code[asker.f_lasti]] == "IMPORT_FROM" and path not in sys.modules:
        return ImportError(f"cannot import name {name!r} from {module!r}. {reason}", name=module)
    return AttributeError(f"module {module!r} has no attribute {name!r}. {reason}")


class AbsentModules:
    """The last finder of modules, which explains why the others found none in `paddle`."""

    @staticmethod
    def find_spec(name: str, path: object = None, target: object = None) -> None:
        """Raise for an import. A probe with `importlib.util.find_spec` still gets None."""
        if (
            name.startswith("paddle.")
            and sys._getframe(2).f_code.co_name == "_find_and_load_unlocked"
        ):
            raise ModuleNotFoundError(
                f"No module named {name!r}. Sampan does not offer {name}. {_SEE}", name=name
            )


sys.meta_path.append(AbsentModules)
