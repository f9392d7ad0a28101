import sys

import pytest

import paddle

HUBCONF = '''
import paddle
dependencies = {}
def _helper(): pass
def linear(size=1):
    """A square map."""
    return paddle.nn.Linear(size, size)
'''


def test_a_local_folder(tmp_path):
    (tmp_path / "hubconf.py").write_text(HUBCONF.format(["numpy"]))
    path = list(sys.path)
    assert paddle.hub.list(tmp_path, "local") == ["linear"]
    assert paddle.hub.help(tmp_path, "linear", "local") == "A square map."
    assert paddle.hub.load(tmp_path, "linear", "local", size=3).weight.shape == [3, 3]
    with pytest.raises(RuntimeError, match="no model 'conv'"):
        paddle.hub.load(tmp_path, "conv", "local")
    assert sys.path == path


def test_what_is_missing_is_named(tmp_path):
    with pytest.raises(NotImplementedError, match="source='local'"):
        paddle.hub.list(tmp_path)
    with pytest.raises(FileNotFoundError, match="hubconf"):
        paddle.hub.list(tmp_path, "local")
    (tmp_path / "hubconf.py").write_text(HUBCONF.format(["no_such_package"]))
    with pytest.raises(RuntimeError, match="needs no_such_package"):
        paddle.hub.list(tmp_path, "local")
