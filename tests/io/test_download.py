"""Downloads are checked, and a bad one leaves nothing."""

import functools
import hashlib
import http.server
import threading

import pytest

from sampan.io.download import download


@pytest.fixture
def address(tmp_path, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    (tmp_path / "served").write_bytes(b"weights")
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path)
    with http.server.HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield f"http://127.0.0.1:{server.server_port}/served"
        server.shutdown()


def test_a_damaged_copy_is_replaced(address, tmp_path):
    (copy := tmp_path / "copy").write_bytes(b"weig")
    download(address, copy, hashlib.md5(b"weights").hexdigest())
    assert copy.read_bytes() == b"weights"


def test_a_wrong_sum_leaves_no_file(address, tmp_path):
    with pytest.raises(ValueError, match="MD5"):
        download(address, tmp_path / "copy", "0" * 32)
    assert [path.name for path in tmp_path.iterdir()] == ["served"]


def test_a_terminal_shows_the_download_and_the_check(address, tmp_path, terminal):
    screen = terminal()
    for _ in range(2):
        download(address, tmp_path / "copy", hashlib.md5(b"weights").hexdigest())
    assert "Downloading copy:   0%" in screen.getvalue()
    assert "Checking copy:   0%" in screen.getvalue()
