"""What the layers compute, as functions of their parameters, a family to a module.

They load on first use, since a saved model needs few of the families.
"""

from typing import TYPE_CHECKING

from sampan.core import lazy as _lazy

# Imported later, these modules would hide the functions of their names.
from sampan.nn.functional.dropout import dropout as dropout
from sampan.nn.functional.embedding import embedding as embedding
from sampan.nn.functional.linear import linear as linear

if TYPE_CHECKING:
    from sampan.nn.functional.public import *
else:
    __getattr__, __dir__ = _lazy.attach(__name__, {}, others="public")
