"""Runs a rank's script as Python would, and notes a failing `sys.exit` for `Job` to see.

Usage: _rank.py SCRIPT ARGUMENTS... It imports no Sampan, since the script may set variables first.
"""

import importlib.machinery
import os
import sys
import types


def main() -> None:
    """Run the script as the main module, which unlike runpy's it stays until the process ends."""
    del sys.argv[0]
    module = sys.modules["__main__"] = types.ModuleType("__main__")
    module.__file__ = path = os.path.abspath(sys.argv[0])
    sys.path[0] = os.path.dirname(os.path.realpath(path))
    loader = importlib.machinery.SourceFileLoader("__main__", path)
    try:
        exec(loader.source_to_code(loader.get_data(path), path), vars(module))
    except SystemExit as error:
        sys.last_value = error
        raise


if __name__ == "__main__":
    main()
