"""Numbered names for parameters and variables."""

from sampan.core.unique_name import *
from sampan.core.unique_name import __all__ as __all__
from sampan.core.unique_name import generate

generate_with_ignorable_key = generate
