"""Runs calls under real Paddle. Each has a process of its own, since a crash must spoil only it.

It reads a pickled list of ``(module, function, arguments)``, and writes a result for each.
"""

import importlib
import os
import pickle
import sys
import traceback
from pathlib import Path


def attempt(module, function, arguments, scratch):
    call = getattr(importlib.import_module(module), function)
    child = os.fork()  # Paddle 1.8 needs Python 3.7.
    if child == 0:
        try:
            result = call(*arguments)
        except Exception:
            result = traceback.format_exc(-2)
        scratch.write_bytes(pickle.dumps(result))
        os._exit(0)
    return "It crashed." if os.waitpid(child, 0)[1] else pickle.loads(scratch.read_bytes())


if __name__ == "__main__":
    file = Path(sys.argv[1])
    results = [attempt(*call, file.with_suffix(".one")) for call in pickle.loads(file.read_bytes())]
    file.write_bytes(pickle.dumps(results))
