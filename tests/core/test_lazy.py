import importlib
import sys

import pytest

FILES = {
    "__init__": "from sampan.core import lazy\n"
    "__getattr__, __dir__ = lazy.attach(__name__, {'one': 'first', 'plain': 'plain'}, 'rest')",
    "first": "one = 1",
    "plain": "",
    "unlisted": "",
    "rest": "from lazy_package import unlisted\n__all__ = ['two']\ntwo, hidden = 2, 3",
}


@pytest.fixture
def package(tmp_path, monkeypatch):
    (tmp_path / "lazy_package").mkdir()
    for name, text in FILES.items():
        (tmp_path / "lazy_package" / f"{name}.py").write_text(text)
    monkeypatch.syspath_prepend(tmp_path)
    yield importlib.import_module("lazy_package")
    for name in [name for name in sys.modules if name.startswith("lazy_package")]:
        del sys.modules[name]


def test_a_name_imports_its_own_module_alone(package):
    assert package.one == 1
    assert package.unlisted is sys.modules["lazy_package.unlisted"]
    assert "lazy_package.rest" not in sys.modules


def test_a_star_import_and_dir_have_every_name(package):
    exec("from lazy_package import *", names := {})
    assert names.keys() - {"__builtins__"} == {"one", "plain", "two"}
    assert (names["two"], names["plain"]) == (2, sys.modules["lazy_package.plain"])
    assert {"one", "plain", "two"} <= set(dir(package))


@pytest.mark.parametrize("name", ["hidden", "absent", "__wrapped__", "a.b"])
def test_other_names_are_absent(package, name):
    with pytest.raises(AttributeError, match=name):
        getattr(package, name)
