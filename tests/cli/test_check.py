"""`sampan check`, on a small stand-in for the facade, which this package does not need."""

import json
import sys
import types
from importlib.machinery import ModuleSpec

import pytest

from sampan import static
from sampan.cli import main
from sampan.core import Tensor, ops
from sampan.inference.config import Config
from sampan.inference.model_io import save_inference_model


@pytest.fixture(autouse=True)
def paddle(monkeypatch, tmp_path):
    def module(name, **members):
        made = types.ModuleType(name)
        vars(made).update(members, __path__=[], __spec__=ModuleSpec(name, None))
        monkeypatch.setitem(sys.modules, name, made)
        return made

    monkeypatch.chdir(tmp_path)
    refusing = type("Sharded", (), {"__doc__": "Not offered: sharding."})
    module("paddle.nn", Linear=type("Linear", (), {}), Sharded=refusing)
    module("paddle._legacy_C_ops", relu=abs)
    probes = {"is_compiled_with_xpu": bool, "get_all_custom_device_type": list}
    module("paddle.inference", Config=Config)
    return module("paddle", Tensor=Tensor, matmul=abs, ones=ops.ones, **probes)


@pytest.fixture
def check(tmp_path, capsys):
    def run(files, *paths):
        for name, text in files.items():
            (tmp_path / name).parent.mkdir(exist_ok=True)
            (tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode())
        status = main(["check", *(paths or ["."])])
        out, err = capsys.readouterr()
        return status, (out + err).splitlines()

    return run


@pytest.mark.parametrize(
    ("source", "name"),
    [
        ("import paddle\npaddle.gone(1).more", "paddle.gone"),
        ("import paddle.nn as n\nn.Gone()", "paddle.nn.Gone"),
        ("import os\nimport paddle.gone.deeper", "paddle.gone"),
        ("from paddle.nn import (Linear,\n Gone)", "paddle.nn.Gone"),
        ("from paddle.nn import *\nGone(Linear, len)", "paddle.nn.Gone"),
        ("import paddle; layers = paddle.nn\nlayers.Gone", "paddle.nn.Gone"),
        ("import paddle\npaddle.Tensor.gone", "paddle.Tensor.gone"),
        ("from paddle.nn import Sharded\nSharded()", "paddle.nn.Sharded"),
        ("import paddle\nclass A(paddle.nn.Gone): paddle = 1", "paddle.nn.Gone"),
        ("import paddle\nx = [paddle.gone(i) for i in range(2)]", "paddle.gone"),
        ("try:\n import paddle.gone\nexcept ImportError: raise", "paddle.gone"),
        ("try:\n import paddle.gone\nexcept KeyError: pass", "paddle.gone"),
        ("for x in y: break\nelse: import paddle.gone", "paddle.gone"),
        ("import paddle\ngetattr(paddle, 'gone')", "paddle.gone"),
        ("import paddle\ngetattr(paddle, 'nn').Gone", "paddle.nn.Gone"),
        ("\nimportlib.import_module('paddle.gone')", "paddle.gone"),
        ("p = __import__('paddle')\np.gone", "paddle.gone"),
        ("\nfrom paddle.nn.Linear import *", "The module paddle.nn.Linear"),
        ("import paddle; n: object = paddle.nn\nn.Gone", "paddle.nn.Gone"),
        ("import paddle; n, m = paddle.nn, 1\nn.Gone", "paddle.nn.Gone"),
        ("def f(): global paddle; import paddle\npaddle.gone", "paddle.gone"),
        ("import paddle\npaddle.gone += 1", "paddle.gone"),
        ("try:\n import paddle.gone\nexcept ImportError: sys.exit(1)", "paddle.gone"),
        ("import paddle; x = paddle.ones([1]).exp()\nx.gone()", "paddle.Tensor.gone"),
        ("import paddle\npaddle.ones(paddle.gone).exp().shape", "paddle.gone"),
        (
            "from paddle.inference import Config; config = Config()\nconfig.enable_xpu()",
            "paddle.inference.Config.enable_xpu",
        ),
        ("\nhelper.append_op(type='gone'); helper.append_op('relu')", "The op gone"),
    ],
)
def test_a_use_is_listed_with_its_line(check, source, name):
    status, lines = check({"a.py": source})
    assert status == 1
    assert lines[0].startswith(f"a.py:2: {name} is not offered. ")
    assert len(lines) == 2


@pytest.mark.parametrize(
    "source",
    [
        "paddle.matmul(x).anything; paddle.matmul.__name__",
        "isinstance(x, paddle.nn.Sharded)",
        "def f(paddle): paddle.gone",
        "def f():\n paddle = other()\n paddle.gone",
        "def f(x: 'paddle.Gone'): y: paddle.Gone = 'paddle.gone'  # paddle.gone",
        "with contextlib.suppress(AttributeError): paddle.gone",
        "def f():\n if not hasattr(paddle, 'gone'): return\n paddle.gone",
        "has_it = hasattr(paddle, 'gone')\nif has_it: paddle.gone",
        "try: from paddle import gone\nexcept ImportError: gone = None\nif gone: gone()",
        "getattr(paddle, 'gone', None), getattr(paddle, name)",
        "from paddle.nn import *\ndef f(): global a; a = 1\n[b := 1 for _ in ()]; a, b",
        "x = paddle.ones([1]); x.mine = 1; paddle.ones([1]).mine",
        "paddle.nn.Linear().weight.anything",
        "x = paddle.ones([1]); x = x.numpy(); x.anything",
        "try: paddle.gone()\nexcept AttributeError: pass",
        "try: from paddle.old import nn\nexcept ImportError: from paddle import nn\nnn.Linear",
        "try: from paddle import nn\nexcept ImportError: from paddle.old import nn",
        "x = paddle.gone if hasattr(paddle, 'gone') else None",
        "if not hasattr(paddle, 'matmul') or paddle.is_compiled_with_xpu(): paddle.gone",
        "hasattr(paddle, 'gone') and paddle.gone()",
        "if TYPE_CHECKING: from paddle import Gone",
        "paddle.added = 1; setattr(paddle.nn, 'More', 2); paddle.added.x, paddle.nn.More",
        "from .paddle import gone; from numpy import *; from paddle import *; zeros",
        "paddle.nn.__main__",
        "def f():\n with a:\n  return 1\n  paddle.gone",
        "if 'npu' in paddle.get_all_custom_device_type(): paddle.gone",
    ],
)
def test_what_runs_is_not_listed(check, source):
    result = check({"a.py": f"import paddle\n{source}"})
    assert result == (0, ["Checked 1 file: all that is used is offered."])


def test_an_annotation_counts_where_python_evaluates_it(check):
    source = "import paddle\ndef f(x: paddle.Gone): pass"
    assert check({"a.py": source})[0] == (sys.version_info < (3, 14))
    assert check({"a.py": f"from __future__ import annotations\n{source}"})[0] == 0


def test_names_are_followed_through_the_projects_own_modules(check):
    files = {
        "common.py": "from paddle import nn\nfrom a import *\nown = 1",
        "a.py": "from common import *\nnn.Gone, own.anything, unknown",
        "lib/__init__.py": "from common import nn as layers",
        "lib/b.py": "from . import layers\nlayers.Lost",
    }
    lines = [line.split(" is ")[0] for line in check(files)[1][:-1]]
    assert lines == ["a.py:2: paddle.nn.Gone", "lib/b.py:2: paddle.nn.Lost"]


def test_a_variable_with_many_meanings_takes_no_long_time(check):
    steps = [f"x{i + 1} = x{i}.a; x{i + 1} = x{i}.b" for i in range(100)]
    assert check({"a.py": "\n".join(["from paddle import matmul as x0", *steps])})[0] == 0


def test_advice_and_lines_that_may_not_run(check):
    _, lines = check({"a.py": "import paddle\npaddle.matmull\npaddle.Linear\nlambda: paddle.XPU"})
    assert lines[0].endswith("The nearest name is paddle.matmul.")
    assert "Use paddle.nn.Linear" in lines[1]
    assert lines[2].endswith("if this line is reached. Use the CPU or CUDA.")


def test_nothing_is_run_and_bad_files_do_not_stop_the_rest(check, tmp_path):
    files = {
        "a.py": "\nprint 'two'",
        "b.py": b"\xff\x00",
        "c.py": "x" + "+x" * 100_000,
        "d.pdmodel": b"\x0a\xff",
        "e.ipynb": "[]",
        "labels.json": "{}",
        "z.py": "open('ran', 'w')\nimport paddle.gone",
        ".hidden/a.py": "import paddle.hidden",
        "env/pyvenv.cfg": "",
        "env/a.py": "import paddle.installed",
    }
    status, lines = check(files)
    places = ["z.py:2", "a.py:2", "b.py", "c.py", "d.pdmodel", "e.ipynb", "Checked 1 file"]
    assert [line.split(": ")[0].removesuffix(":1") for line in lines] == places
    assert status == 1
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("head", [b"\xef\xbb\xbf#", b"# coding: gbk \xc4\xe3", b"x = '\\d'"])
@pytest.mark.parametrize("end", [b"\n", b"\r\n", b"\r"])
def test_source_as_editors_save_it(check, head, end):
    _, lines = check({"A.PY": head + end + b"import paddle.gone" + end})
    assert lines[0].startswith("A.PY:2: paddle.gone is not offered")


def test_a_notebook(check):
    cells = [
        ("markdown", "paddle.text"),
        ("code", ["!pip install x\n", "import paddle"]),
        ("code", "%%bash\nls -l $HOME"),
        ("code", "%%time\n%cd data\npaddle.gone"),
    ]
    text = json.dumps({"cells": [{"cell_type": kind, "source": text} for kind, text in cells]})
    _, lines = check({"a.ipynb": text})
    assert lines[0].startswith("a.ipynb:cell 4:3: paddle.gone is not offered")
    assert len(lines) == 2


def notebook(*cells):
    return json.dumps({"cells": [{"cell_type": "code", "source": text} for text in cells]})


@pytest.mark.parametrize(
    "cell",
    [
        "! pip install a \\\n  b\npaddle.gone",
        "pip install a\ncd ~/work\npaddle.gone",
        "paddle.nn.Linear?\n?paddle\npaddle.gone",
        "for i in x:\r\n  files = !ls 'it\r\npaddle.gone",
        "%matplotlib inline\n\n%time paddle.gone()",
        "%%writefile train.py\n\npaddle.gone",
        "x = (a\n  %b, a\n  !=paddle.gone)",
        "x = '(\u2028' # (\n!ls\npaddle.gone",
        "x = '''\n! '''\npaddle.gone",
        "\n  cat = 1\n  paddle.gone",
        "from paddle.nn import *\ndisplay(get_ipython())\npaddle.gone",
    ],
)
def test_what_ipython_adds_to_python(check, cell):
    _, lines = check({"a.ipynb": notebook("import paddle", cell)})
    assert lines[0].startswith("a.ipynb:cell 2:3: paddle.gone is not offered")
    assert lines[1] == "Checked 1 file: 1 name not offered."


def test_a_cell_that_does_not_parse_does_not_stop_the_rest(check):
    _, lines = check({"a.ipynb": notebook("import paddle", "def f(:", "paddle.gone")})
    assert lines[0].startswith("a.ipynb:cell 3:1: paddle.gone is not offered")
    assert lines[1].startswith("a.ipynb:cell 2:1: cannot be checked")


def test_a_saved_model(check, tmp_path):
    static.enable_static()
    try:
        with static.program_guard(static.Program()):
            x = static.data("x", [2])
            save_inference_model("m", [x], [x.tanh()], static.Executor())
    finally:
        static.disable_static()
    assert check({}, "m")[0] == check({"m.pdiparams": b""}, "m.pdiparams")[0] == 0
    data = (tmp_path / "m.pdmodel").read_bytes().replace(b"tanh", b"gone")
    status, lines = check({"m.pdmodel": data}, "m.pdmodel")
    assert status == 1
    assert lines[0].startswith("m.pdmodel: The op gone is not offered")


def test_nothing_to_check_is_an_error(check, paddle):
    assert check({}) == (1, ["sampan: . holds no Python source, notebook or saved model."])
    assert "no source, folder or saved model at a.py" in check({}, "a.py")[1][0]
    assert "holds only tensors" in check({"a.pdparams": b"\x80"}, "a.pdparams")[1][0]
    assert check({"a.py": "("})[1][-1] == "Checked 0 files. 1 file could not be checked."
    paddle.Tensor = object
    assert "needs sampan-paddle" in check({"a.py": ""})[1][0]
