import pytest
from model_files import SAVED, assert_same, inputs_of, predict

from sampan.core import to_tensor
from sampan.inference import Config, PrecisionType, create_predictor

PROGRAM, WEIGHTS = (SAVED / f"0.1-json/cnn{suffix}" for suffix in (".json", ".pdiparams"))


def by_setters():
    (config := Config()).set_prog_file(PROGRAM)
    config.set_params_file(WEIGHTS)
    assert (config.prog_file(), config.params_file()) == (str(PROGRAM), str(WEIGHTS))
    return config


def from_memory():
    program, weights = PROGRAM.read_bytes(), WEIGHTS.read_bytes()
    (config := Config()).set_model_buffer(program, len(program), weights, len(weights))
    assert config.model_from_memory()
    return config


@pytest.mark.parametrize("make", [by_setters, from_memory, lambda: Config(by_setters())])
def test_each_way_of_naming_a_model(make):
    x = inputs_of("cnn")[0]
    assert_same(create_predictor(make()).run([to_tensor(x)]), predict(PROGRAM, x))


def test_a_query_tells_what_was_set():
    (config := Config()).enable_mkldnn()
    config.set_cpu_math_library_num_threads(2)
    assert config.mkldnn_enabled()
    assert (config.cpu_math_library_num_threads(), config.gpu_device_id()) == (2, 0)
    assert "threads: 2" in config.summary()


def test_mistakes_are_named():
    with pytest.raises(ValueError, match="names no model"):
        create_predictor(Config())
    with pytest.raises(ValueError, match="threads is 0"):
        Config().set_cpu_math_library_num_threads(0)
    with pytest.raises(NotImplementedError, match="enable_tensorrt_engine"):
        Config().enable_tensorrt_engine()
    with pytest.raises(NotImplementedError, match="Half"):
        Config().enable_use_gpu(precision_mode=PrecisionType.Half)


def test_the_pass_builder_keeps_what_it_is_given():
    config = Config()
    config.pass_builder().set_passes(["a", "b", "a"])
    builder, copy = config.pass_builder(), Config(config)
    builder.append_pass("c")
    builder.insert_pass(1, "d")
    assert builder.all_passes() == ["a", "d", "b", "a", "c"]
    builder.delete_pass("a")
    builder.delete_pass("absent")
    builder.delete_pass("b")
    assert builder.debug_string() == "Passes to apply:\n  - d\n  - c\n"
    builder.append_analysis_pass("e")
    assert builder.analysis_passes() == ["e"]
    assert copy.pass_builder().all_passes() == ["a", "b", "a"]
