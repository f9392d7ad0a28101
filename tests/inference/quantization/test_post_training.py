import numpy as np
import pytest
from model_files import predict, save

from sampan import kernels
from sampan.core import ops, to_tensor
from sampan.inference import quantize_model
from sampan.nn import functional as F

RNG = np.random.default_rng(0)
IMAGES = RNG.standard_normal((48, 3, 8, 8), "float32")


def weight(*shape):
    values = np.random.default_rng(shape).standard_normal(shape, "float32")
    return to_tensor(values) / (values.size / shape[0]) ** 0.5


def features(x):
    x = F.relu(F.conv2d(x, weight(64, 3, 3, 3), padding=1))
    x = F.hardswish(F.conv2d(x, weight(64, 1, 5, 5), padding=2, groups=64))
    x = F.relu(F.conv2d(x, weight(96, 64, 1, 1), weight(96) / 9))
    return F.linear(F.avg_pool2d(x, 2).flatten(1), weight(40, 1536).T, weight(40))


def relative_error(found, wanted):
    return np.linalg.norm(found - wanted) / np.linalg.norm(wanted - wanted.mean())


def quantized(folder, function, samples, name="q.pdmodel"):
    save(folder / "m", function, samples[:4])
    return quantize_model(folder / "m.pdmodel", folder / name, {"x0": samples})


@pytest.mark.parametrize("name", ["q.pdmodel", "q.json"])
def test_a_model_is_a_third_the_size_and_as_close_as_reported(tmp_path, name):
    report = quantized(tmp_path, features, IMAGES[:40], name)
    assert [layer.precision for layer in report.layers] == ["float", "int8", "int8", "int8"]
    sizes = [(tmp_path / f"{stem}.pdiparams").stat().st_size for stem in "qm"]
    assert sizes[0] < sizes[1] / 3
    for x, most in [(IMAGES[:40], report.error * 1.01), (IMAGES[40:], 0.03)]:
        found = predict(tmp_path / name, x)[0]
        assert report.error * 0.99 < relative_error(found, features(to_tensor(x)).numpy()) < most
    assert f"{report.error:.2%}" in str(report)


@pytest.mark.parametrize(
    ("size", "has_fast_int16", "precision"),
    [(30, False, "float"), (30, True, "int16"), (10000, True, "float")],
)
def test_a_sensitive_layer_gets_more_bits(tmp_path, monkeypatch, size, has_fast_int16, precision):
    monkeypatch.setattr(kernels, "has_fast_int16_products", lambda: has_fast_int16)

    def function(x):
        # Only the small differences between large inputs matter.
        halves = ops.concat([weight(32, 64), -weight(32, 64)])
        return F.relu(x @ halves) @ weight(64, 80)

    large = RNG.standard_normal((300, 32), "float32") * size
    samples = np.hstack([large, large + RNG.standard_normal((300, 32), "float32")])
    report = quantized(tmp_path, function, samples)
    first, second = report.layers
    assert (first.precision.replace("int8 weights", "float"), second.precision) == (
        precision,
        "int8",
    )
    assert report.error < 0.05 < first.refused_error
    assert ("1 in int16" if precision == "int16" else "1 too sensitive") in str(report)
    found = predict(tmp_path / "q.pdmodel", samples)[0]
    assert relative_error(found, function(to_tensor(samples)).numpy()) < 1.01 * report.error


@pytest.mark.parametrize("last", [F.softmax, lambda y: y.argmax(1)])
def test_errors_are_measured_before_a_decision(tmp_path, last):
    report = quantized(tmp_path, lambda x: last(features(x) * 100), IMAGES)
    assert 0.001 < report.error < 0.05
    assert not any(layer.refused_error for layer in report.layers)


def test_an_offset_that_all_outputs_share_hides_no_error(tmp_path):
    plain = quantized(tmp_path, features, IMAGES)
    shifted = quantized(tmp_path, lambda x: features(x) - 2, IMAGES)
    assert shifted.error == pytest.approx(plain.error, rel=0.01)


def test_inputs_too_small_for_a_step_stay_in_float(tmp_path):
    samples = np.random.default_rng(0).standard_normal((99, 64), "float32") * np.float32(1e-25)
    report = quantized(tmp_path, lambda x: x @ weight(64, 64) * 1e25, samples)
    assert report.layers[0].precision == "int8 weights"
    assert report.error < 0.02


def test_errors_of_tiny_outputs_count(tmp_path):
    samples = np.random.default_rng(0).standard_normal((99, 64), "float32") * np.float32(1e-25)
    report = quantized(tmp_path, lambda x: x @ weight(64, 64), samples)
    assert report.layers[0].precision == "int8 weights"


def test_a_single_number_is_measured_against_its_size(tmp_path):
    report = quantized(tmp_path, lambda x: features(x).square().mean(1), IMAGES[:1].repeat(4, 0))
    assert 0 < report.error < 0.05
    assert "int8" in [layer.precision for layer in report.layers]


def test_a_filter_is_rounded_better_for_smooth_images(tmp_path, monkeypatch):
    # With narrow weights, their rounding is most of the error, on any processor.
    monkeypatch.setattr(kernels, "has_narrow_int8_sums", lambda: True)

    def error(images):
        return quantized(tmp_path, lambda x: F.conv2d(x, weight(64, 3, 7, 7)), images).error

    noise = np.random.default_rng(0).standard_normal((40, 3, 48, 48), "float32")
    smooth = F.avg_pool2d(to_tensor(noise), 12, 1).numpy()
    assert error(smooth) < 0.6 * error(noise[..., :37, :37])


def test_negligible_probabilities_do_not_make_layers_sensitive(tmp_path):
    report = quantized(tmp_path, lambda x: F.sigmoid(features(x) * 30 - 60), IMAGES)
    assert not any(layer.refused_error for layer in report.layers)


def test_a_shared_weight_is_stored_once(tmp_path):
    table, shared = weight(200, 128), weight(128, 128)

    def function(ids):
        return ops.tanh(F.embedding(ids, table) @ shared * 9) @ shared

    ids = RNG.integers(0, 200, (30, 9))
    report = quantized(tmp_path, function, ids)
    assert [layer.precision for layer in report.layers] == ["int8 weights", "int8", "int8"]
    assert (tmp_path / "q.pdiparams").stat().st_size < 1.2 * (table.size + shared.size)
    found = predict(tmp_path / "q.pdmodel", ids)[0]
    assert relative_error(found, function(to_tensor(ids)).numpy()) < 0.05
    with pytest.raises(ValueError, match="cannot run on the samples"):
        quantize_model(tmp_path / "m", tmp_path / "r.json", {"x0": ids + 99})


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    quantized(path := tmp_path_factory.mktemp("models"), features, IMAGES[:4])
    save(path / "plain", ops.tanh, IMAGES)
    (path / "junk.npz").write_bytes(b"junk")
    return path


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"samples": {"image": IMAGES}}, r"named \['image'\].*\['x0'\]"),
        ({"samples": {}}, "no samples"),
        ({"samples": {"x0": IMAGES[:0]}}, "no samples"),
        ({"samples": {"x0": IMAGES[0]}}, r"shape \[3, 8, 8\]"),
        ({"samples": {"x0": IMAGES[:, :2]}}, r"shape \[48, 2, 8, 8\]"),
        ({"samples": {"x0": IMAGES.astype("uint8")}}, "are uint8"),
        ({"samples": {"x0": np.where(IMAGES > 3, np.nan, IMAGES)}}, "holds NaN"),
        ({"samples": {"x0": IMAGES * 1e30}}, "infinite"),
        ({"samples": "junk.npz"}, "not a .npz"),
        ({"source": "q.pdmodel"}, "already quantized"),
        ({"source": "plain.pdmodel"}, "no convolution"),
        ({"target": "m.json"}, "would replace"),
        ({"target": "out.onnx"}, "must end in"),
        ({"max_error": 0}, "max_error is 0"),
    ],
)
def test_bad_input_is_named_and_writes_nothing(folder, changes, cause, monkeypatch):
    monkeypatch.chdir(folder)
    before = {path: path.stat().st_mtime_ns for path in folder.iterdir()}
    arguments = {"source": "m.pdmodel", "target": "new/q.pdmodel", "samples": {"x0": IMAGES}}
    with pytest.raises(ValueError, match=cause):
        quantize_model(**arguments | changes)
    assert {path: path.stat().st_mtime_ns for path in folder.iterdir()} == before


def test_spare_error_buys_narrow_weights_only_where_they_are_faster(tmp_path, monkeypatch):
    samples = RNG.standard_normal((200, 128), "float32")
    save(tmp_path / "m", lambda x: x @ weight(128, 64), samples)

    def error(is_faster, max_error):
        monkeypatch.setattr(kernels, "has_narrow_int8_sums", lambda: is_faster)
        files = tmp_path / "m.pdmodel", tmp_path / "q.pdmodel"
        report = quantize_model(*files, {"x0": samples}, max_error=max_error)
        assert report.layers[0].precision == "int8"
        return report.error

    assert error(False, 0.05) < error(True, 0.016) < 0.016 < error(True, 0.05)


@pytest.mark.parametrize(
    ("channels", "stride", "has_dot_products", "precision"),
    [
        (31, 1, False, "int8 weights"),
        (31, 1, True, "int8"),
        (31, 2, False, "int8"),
        (32, 1, False, "int8"),
    ],
)
def test_a_layer_stays_in_float_where_only_floats_take_winograds_method(
    tmp_path, monkeypatch, channels, stride, has_dot_products, precision
):
    monkeypatch.setattr(kernels, "has_narrow_int8_sums", lambda: not has_dot_products)
    images = RNG.standard_normal((4, channels, 32, 32), "float32")
    report = quantized(
        tmp_path, lambda x: F.conv2d(x, weight(256, channels, 3, 3), None, stride, 1), images
    )
    assert [(x.precision, x.refused_error) for x in report.layers] == [(precision, None)]


@pytest.mark.parametrize("max_error", [0.004, 0.01, 0.02])
def test_the_error_comes_close_to_its_limit(tmp_path, monkeypatch, max_error):
    # A layer in int16 would leave too wide a gap between the errors on offer.
    monkeypatch.setattr(kernels, "has_fast_int16_products", lambda: False)

    def function(x):
        for at in range(16):
            x = F.relu(x @ weight(64, 80)[:, at : at + 64])
        return x

    samples = np.random.default_rng(0).standard_normal((999, 64), "float32")
    save(tmp_path / "m", function, samples)
    files = tmp_path / "m.pdmodel", tmp_path / "q.pdmodel"
    report = quantize_model(*files, {"x0": samples}, max_error=max_error)
    assert 0.75 * max_error < report.error <= max_error


def test_the_copy_follows_other_sizes_than_the_declared_ones(tmp_path):
    def enlarged(x):
        y = F.interpolate(F.relu(F.conv2d(x, weight(64, 3, 3, 3))), scale_factor=2)
        return F.conv2d(y, weight(32, 64, 1, 1)).reshape([ops.shape(x)[0], -1])

    save(tmp_path / "m", enlarged, IMAGES[:1], batch=False)
    quantize_model(tmp_path / "m.pdmodel", tmp_path / "q.pdmodel", {"x0": IMAGES})
    x = IMAGES[:3, :, :7]
    found, wanted = predict(tmp_path / "q.pdmodel", x)[0], enlarged(to_tensor(x)).numpy()
    assert found.shape == wanted.shape
    assert relative_error(found, wanted) < 0.05
