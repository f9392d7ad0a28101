"""Paddle's ops, a family to a module, with the import and the export of each side by side.

An import, `import_op` or `imports`, declares one of Paddle's ops and computes it in Sampan's. An
export, `export_op` or `exports`, takes the arguments of one of Sampan's ops. It calls `emit` for
an op of Paddle's, or other ops of Sampan's, which are exported in turn. A composite op that has no
export is exported through its body.
"""

from __future__ import annotations

import importlib
import os
import threading
from collections.abc import Callable

# The commonest in saved models come first. The last declares Sampan's own ops.
_FAMILIES = (
    ".math .shape .manipulation .activation .matmul .norm .conv .pool .creation .reduction .nn "
    ".indexing .interpolate .gather_scatter .search .fluid .control_flow .quantization .vision "
    ".effects .random .statistics .special .sequence .rnn .detection .loss .linalg .fft .geometric "
    ".optimizer .training ..stored.calls"
)
# No thread may use an op of a family that another is halfway through.
_lock = threading.RLock()


def _renew_lock() -> None:
    global _lock
    _lock = threading.RLock()


os.register_at_fork(after_in_child=_renew_lock)  # The thread that held it is not in the child.


def declare_ops(is_enough: Callable[[], bool] = lambda: False) -> None:
    """Import families until ``is_enough``, by default all. Most models need a third of them."""
    with _lock:
        for family in _FAMILIES.split():
            if is_enough():
                return
            importlib.import_module(family, __name__)
