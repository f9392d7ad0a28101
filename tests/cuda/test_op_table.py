"""The op sample table on the device, whose kernels and bodies must give what the CPU does."""

from device_table import TABLE
from gradient_checks import differentiable_rows, run_backward
from sampling import assert_close, check_values, each_row

from sampan.core import seed
from sampan.core.dispatch.modes import using_mode
from sampan.core.places import using_device


def on_the_device(op, arguments):
    result = op.compute(*arguments)
    # An op may hand a search, such as that of NMS, to one of the CPU's kernels.
    if op.name == "greedy_nms":
        return result
    for tensor in result if isinstance(result, list) else [result]:
        assert tensor.place.is_gpu_place() or op.name == "next_key", op.name
    return result


@each_row(TABLE)
def test_values(sample, gpu):
    with using_mode(on_the_device):
        check_values(sample)


@each_row(
    {
        name: row
        for name, row in differentiable_rows(TABLE, "float32").items()
        if not hasattr(row.reference, "cdf")
    }
)
def test_gradients(sample):
    results = []
    for device in ("gpu", "cpu"):
        with using_device(device):
            seed(0)
            results.append(run_backward(sample, "float32")[0])
    for actual, expected in zip(*results, strict=True):
        assert actual.place.is_gpu_place()
        assert_close(actual + 1e-2, expected + 1e-2, "float32", 20 * sample.slack)
