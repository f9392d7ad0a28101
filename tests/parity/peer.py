"""Runs calls under real Paddle, in child processes, so that a crash spoils only one call.

As a script it reads a pickled list of ``(module, function, arguments)``, and writes a result for
each. `run` starts it.
"""

import importlib
import os
import pickle
import signal
import subprocess
import sys
import traceback
from pathlib import Path

# Paddle loops forever on some small calls.
SHARED_CPU_SECONDS = 3
# It also deadlocks now and then, which takes no CPU time.
SHARED_SECONDS = 60
CRASHED = "It crashed."


def run(release, calls, folder, share=False):
    """Make calls in a release of Paddle, or for None in Sampan. A failure is its message.

    Each call has a process of its own. With ``share``, they use one until it crashes.
    """
    file = Path(folder, "calls")
    file.write_bytes(pickle.dumps(calls))
    python = os.environ[f"PADDLE_{release}"] if release else sys.executable
    command = [python, "-B", __file__, file, *["share"] * share]
    environment = {**os.environ, **({"PYTHONPATH": ""} if release else {})}
    done = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr[-2000:]
    return pickle.loads(file.read_bytes())


def attempt(calls, scratch, limit):
    """Return the results of the calls, up to and including any that crashes."""
    functions = [getattr(importlib.import_module(module), name) for module, name, _ in calls]
    scratch.write_bytes(b"")
    child = os.fork()  # Paddle 1.8 needs Python 3.7.
    if child == 0:
        for at, function in enumerate(functions):
            signal.setitimer(signal.ITIMER_PROF, limit)
            signal.alarm(limit and SHARED_SECONDS)
            try:
                result = pickle.dumps(function(*calls[at][2]))
            except Exception:
                result = pickle.dumps(traceback.format_exc(-2))
            with scratch.open("ab") as file:
                file.write(result)
        os._exit(0)
    has_crashed, results = os.waitpid(child, 0)[1] != 0, []
    with scratch.open("rb") as file:
        while file.peek(1):
            results.append(pickle.load(file))
    return results + [CRASHED] * has_crashed


if __name__ == "__main__":
    file, results = Path(sys.argv[1]), []
    calls = pickle.loads(file.read_bytes())
    count, limit = (len(calls), SHARED_CPU_SECONDS) if sys.argv[2:] else (1, 0)
    while len(results) < len(calls):
        some = attempt(calls[len(results) :][:count], file.with_suffix(".some"), limit)
        # An earlier call may have damaged the process, so the one that crashed gets a new one.
        results += some[:-1] if len(some) > 1 and some[-1] is CRASHED else some
    file.write_bytes(pickle.dumps(results))
