"""Numbered names for parameters and variables."""

from typing import Any

from sampan.core import unique_name as _names
from sampan.core.unique_name import UniqueNameGenerator, generate, guard

__all__ = ["UniqueNameGenerator", "generate", "guard", "switch"]


def switch(new_generator: Any = None, new_para_name_checker: None = None) -> Any:
    """Number names with ``new_generator``, or from zero.

    Return the previous generator and None, which stands for Paddle's checker of repeated names.
    Either that pair or its parts switch back.
    """
    chosen = new_generator[0] if isinstance(new_generator, tuple) else new_generator
    return _names.switch(chosen), None
