import numpy as np

from sampan import inference, static
from sampan.cli import main
from sampan.core import to_tensor


def test_a_model_is_quantized_from_a_file_of_samples(tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    weight, samples = np.random.default_rng(0).standard_normal((2, 64, 64), "float32")
    static.enable_static()
    try:
        with static.program_guard(static.Program(), static.Program()):
            x = static.data("x", [None, 64])
            inference.save_inference_model("m", x, x @ to_tensor(weight))
    finally:
        static.disable_static()
    command = ["quantize", "m.pdmodel", "q.pdmodel", "--samples", "s.npz"]
    np.savez("s.npz", y=samples)
    assert main(command) == 1
    assert "named ['y']" in capsys.readouterr().err
    np.savez("s.npz", x=samples.astype("float64"))
    assert main(command) == 0
    assert "1 in int8" in capsys.readouterr().out
    assert main([*command, "--max-error", "1e-6"]) == 0
    assert "1 too sensitive" in capsys.readouterr().out
