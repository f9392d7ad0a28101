import sys
from pathlib import Path

import onnx
import pytest

from sampan import io
from sampan.cli import main
from sampan.core import ops

TEXT = " ".join(f"the {a} sees the {b} ." for a in "abcdefg" for b in "hijklmn")


def test_weights_are_listed_and_converted_both_ways(tmp_path, capsys):
    paths = [str(tmp_path / name) for name in ("a.pdparams", "b.safetensors", "c.pdparams")]
    io.save({"fc.weight": ops.ones([300, 2], "bfloat16")}, paths[0])
    assert main(["convert", *paths[:2]]) == main(["convert", *paths[1:]]) == 0
    for path in paths:
        assert main(["inspect", path]) == 0
        assert "fc.weight  bfloat16  [300, 2]" in capsys.readouterr().out


@pytest.mark.parametrize("contents", [None, b"", b"\x80\x04junk", b"{junk"])
def test_a_bad_file_gets_one_line(tmp_path, capsys, contents):
    if contents is not None:
        (tmp_path / "bad").write_bytes(contents)
    assert main(["inspect", str(tmp_path / "bad")]) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert "bad" in line


def test_a_model_is_converted_and_inspected(tmp_path, capsys):
    source = Path(__file__).parents[1] / "inference/saved/0.1-json/cnn.json"
    assert main(["convert", str(source), str(tmp_path / "cnn.pdmodel")]) == 0
    for name, expected in [("cnn.pdmodel", "conv2d"), ("cnn.pdiparams", "float32")]:
        assert main(["inspect", str(tmp_path / name)]) == 0
        assert expected in capsys.readouterr().out


def test_the_demo_resumes_where_it_was_interrupted(tmp_path, capsys, monkeypatch):
    (tmp_path / "text").write_text(TEXT * 2)
    demo, checkpoint = ["demo", str(tmp_path / "text"), "--steps", "6"], str(tmp_path / "saved")
    main(demo)
    whole = capsys.readouterr().out

    def save_and_stop(obj, path, save=io.save):
        save(obj, path)
        if obj["step"] == 3:
            raise KeyboardInterrupt

    monkeypatch.setattr(io, "save", save_and_stop)
    assert main([*demo, "--save", checkpoint]) == 130
    capsys.readouterr()
    assert main([*demo, "--resume", checkpoint]) == 0
    assert capsys.readouterr().out.split("Perplexity")[1] == whole.split("Perplexity")[1]


def test_a_model_is_converted_to_onnx(tmp_path, capsys):
    source, target = Path(__file__).parents[1] / "inference/saved/0.1-json/cnn", tmp_path / "m.onnx"
    assert main(["convert", str(source), str(target), "--opset", "9"]) == 0
    (opset,) = onnx.load(target).opset_import
    assert f"opset {opset.version}, not 9" in capsys.readouterr().out
    assert main(["convert", f"{source}.json", str(tmp_path / "m.pdmodel"), "--opset", "13"]) == 1
    assert "are for a target that ends in .onnx" in capsys.readouterr().err


def test_a_missing_extra_gets_one_line(tmp_path, capsys, monkeypatch):
    monkeypatch.setitem(sys.modules, "onnx", None)
    assert main(["convert", "model.pdmodel", str(tmp_path / "m.onnx")]) == 1
    assert "`onnx` extra" in capsys.readouterr().err
