"""With this folder on PYTHONPATH, any Python program and its children find the double as a GPU."""

import sys
from importlib.machinery import PathFinder
from pathlib import Path


class _Installer:
    """Waits for the first look for CuPy, which a launcher's processes never take."""

    @staticmethod
    def find_spec(name, path=None, target=None):
        if name != "cupy":
            return None
        sys.meta_path.remove(_Installer)
        sys.path.append(str(Path(__file__).parents[1]))
        __import__("double").install()
        spec = PathFinder.find_spec(name)
        spec.loader = _Installed(sys.modules[name])
        return spec


class _Installed:
    def __init__(self, module):
        self.create_module, self.exec_module = lambda spec: module, lambda module: None


sys.meta_path.insert(0, _Installer)
