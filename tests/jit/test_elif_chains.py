import runpy

import pytest
from comparing import assert_close, tensor

from sampan import jit
from sampan.static import InputSpec

FORMS = {
    "assigns": (
        "    {word} k == {n}:\n        y = x * {n}\n",
        "    else:\n        y = -x\n    return y\n",
    ),
    "returns": ("    {word} k == {n}:\n        return x * {n}\n", "    else:\n        return -x\n"),
    "early returns": ("    if k == {n}:\n        return x * {n}\n", "    return -x\n"),
}


def chain(form, count, folder):
    link, end = FORMS[form]
    links = (link.format(word="elif" if n else "if", n=n) for n in range(count))
    (folder / "chain.py").write_text(f"def f(x, k):\n{''.join(links)}{end}", encoding="utf-8")
    return runpy.run_path(str(folder / "chain.py"))["f"]


@pytest.mark.parametrize("form", FORMS)
def test_python_decides_a_long_chain(form, tmp_path):
    function = jit.to_static(chain(form, 400, tmp_path), full_graph=True)
    for k in (0, 7, 8, 399, 400):
        assert_close(function(tensor([1.0]), k), [k if k < 400 else -1])


@pytest.mark.parametrize("form", FORMS)
def test_a_tensor_decides_a_chain_that_is_too_long_to_nest_in_a_file(form, tmp_path):
    jit.save(chain(form, 70, tmp_path), tmp_path / "net", [InputSpec([1]), InputSpec([], "int64")])
    loaded = jit.load(tmp_path / "net")
    for k in (0, 7, 8, 63, 64, 69, 70):
        assert_close(loaded(tensor([1.0]), tensor(k)), [k if k < 70 else -1])
