"""An Executor runs a loaded quantized model on integer kernels while its weights stay the same."""

import numpy as np
import pytest
from model_files import predict, save

from sampan import inference, static
from sampan.core import Scope, to_tensor
from sampan.core.dlpack import from_dlpack, to_dlpack
from sampan.nn import functional as F


@pytest.mark.parametrize("dtype", ["int8", "float32"])
@pytest.mark.parametrize("is_replaced", [False, True])
def test_an_executor_follows_changes_to_the_weights(dtype, is_replaced, tmp_path):
    rng = np.random.default_rng(0)
    x, weight = rng.standard_normal((2, 64, 64), "float32")
    save(tmp_path / "m", lambda x: F.linear(x, to_tensor(weight)), x)
    inference.quantize_model(tmp_path / "m.pdmodel", tmp_path / "q.pdmodel", {"x0": x})
    executor = static.Executor()
    with static.scope_guard(scope := Scope()):
        program, _, fetches = inference.load_inference_model(tmp_path / "q", executor)

        def run(x):
            return executor.run(program, {"x0": x}, fetches)[0]

        np.testing.assert_array_equal(before := run(x), predict(tmp_path / "q.pdmodel", x)[0])
        with pytest.raises(ValueError, match="int8 cannot"):
            run(x * np.nan)
        stored = [scope.find_var(v.name).get_tensor() for v in program.list_vars() if v.persistable]
        changed = next(each for each in stored if np.array(each).dtype == dtype)
        halved = np.array(changed) // 2
        if is_replaced:
            changed.set(halved[:1])
        changed.set(halved)
        assert abs(run(x) - before).max() > 1


@pytest.mark.parametrize("runs_before", [0, 1])
def test_an_executor_follows_a_write_through_dlpack(runs_before, tmp_path):
    x, weight = np.random.default_rng(0).standard_normal((2, 64, 64), "float32")
    save(tmp_path / "m", lambda x: F.linear(x, to_tensor(weight)), x)
    inference.quantize_model(tmp_path / "m.pdmodel", tmp_path / "q.pdmodel", {"x0": x})
    executor = static.Executor()
    with static.scope_guard(scope := Scope()):
        program, _, fetches = inference.load_inference_model(tmp_path / "q", executor)
        for _ in range(runs_before):
            executor.run(program, {"x0": x}, fetches)
        stored = [scope.find_var(v.name).get_tensor() for v in program.list_vars() if v.persistable]
        levels = next(each._tensor for each in stored if np.array(each).dtype == "int8")
        shared = from_dlpack(to_dlpack(levels))
        assert executor.run(program, {"x0": x}, fetches)[0].std(0).min() > 1
        shared.zero_()
        assert executor.run(program, {"x0": x}, fetches)[0].std(0).max() < 1e-4
