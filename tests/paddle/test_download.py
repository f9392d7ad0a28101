"""An archive in the cache is unpacked beside itself."""

import shutil
from pathlib import Path

import pytest

from paddle.utils.download import get_path_from_url


@pytest.mark.parametrize("format", ["zip", "tar", "gztar"])
def test_unpacking_shows_on_a_terminal(format, tmp_path, terminal, monkeypatch):
    monkeypatch.delattr("urllib.request.urlopen")
    (tmp_path / "model").mkdir()
    (tmp_path / "model/weights").write_bytes(b"123")
    archive = Path(shutil.make_archive(tmp_path / "cache/model", format, tmp_path, "model"))
    screen = terminal()
    found = get_path_from_url(f"https://example.com/{archive.name}", str(archive.parent))
    assert Path(found, "weights").read_bytes() == b"123"
    assert Path(found).parent == archive.parent
    assert f"Unpacking {archive.name}" in screen.getvalue()
