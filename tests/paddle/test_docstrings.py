"""The most used names show their arguments and an example in `help`, and every example runs."""

import ast
import doctest
import functools
import inspect
import pydoc
import re
import subprocess
import sys
import urllib.request
from pathlib import Path

import pytest

import paddle

HERE = Path(__file__).parent
NAMES = (HERE / "most_used.txt").read_text(encoding="utf-8").split()
DOCUMENTED = (ast.Module, ast.ClassDef, ast.FunctionDef)


def resolve(name):
    return functools.reduce(getattr, name.split(".")[1:], paddle)


@pytest.mark.parametrize("name", NAMES)
def test_help_shows_the_arguments_and_an_example(name):
    value = resolve(name)
    text = inspect.getdoc(value)
    example = next(line for line in text.splitlines() if line.startswith(">>> "))
    assert example in pydoc.render_doc(value, renderer=pydoc.plaintext)
    # Tensor's constructor is described in words, since `to_tensor` is the one to use.
    if callable(value) and not inspect.ismodule(value) and value is not paddle.Tensor:
        listed = set(re.findall(r"\w+", " ".join(re.findall(r"(?m)^    ([\w*][\w*, ]*): ", text))))
        parameters = list(inspect.signature(value).parameters)
        receiver = parameters[:1] if re.search(r"\.(Tensor|Layer)\.", name) else []
        assert {*parameters} - {"name", *receiver} <= listed <= {*parameters}


def test_the_examples_print_what_they_show(tmp_path):
    # They choose the device and the mode, and join a job, so they get a process of their own.
    command = [sys.executable, "-W", "error", __file__]
    result = subprocess.run(command, capture_output=True, text=True, cwd=tmp_path)
    assert result.returncode == 0, result.stdout + result.stderr


def docstrings():
    """Yield those of the source, and those of the listed names, some of which are native."""
    for path in sorted(HERE.parents[1].glob("packages/*/src/**/*.py")):
        if ">>> " in (source := path.read_text(encoding="utf-8")):
            for node in ast.walk(ast.parse(source)):
                if isinstance(node, DOCUMENTED):
                    yield ast.get_docstring(node) or "", f"{path}:{getattr(node, 'lineno', 1)}"
    yield from ((inspect.getdoc(resolve(name)), name) for name in NAMES)


if __name__ == "__main__":
    del urllib.request.urlopen  # No example may download.
    runner, parser = doctest.DocTestRunner(verbose=False), doctest.DocTestParser()
    for text, name in dict(docstrings()).items():
        paddle.seed(0)
        runner.run(parser.get_doctest(text, {"paddle": paddle, "__name__": "example"}, name, "", 0))
    print(f"{runner.failures} of {runner.tries} statements failed.")
    sys.exit(runner.failures > 0 or runner.tries < len(NAMES))
