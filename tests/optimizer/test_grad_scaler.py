import math

import pytest

from sampan.core import ops, to_tensor
from sampan.optimizer import SGD
from sampan.optimizer.grad_scaler import GradScaler


@pytest.fixture
def scaler(set_flags):
    set_flags({"FLAGS_amp_on_cpu": True})
    return GradScaler(init_loss_scaling=8, incr_every_n_steps=2)


def test_the_scale_adapts_and_an_overflow_is_skipped(scaler):
    weight, scales = to_tensor([0.0], stop_gradient=False), []
    optimizer = SGD(1.0, [weight])
    for slope in (1, 1, math.inf, 1):
        scaler.minimize(optimizer, loss := scale_and_backward(scaler, weight * slope))
        optimizer.clear_grad(set_to_zero=False)
        scales.append(scaler.state_dict()["scale"].item())
    assert (weight.item(), scales, loss.item()) == (-3, [8, 16, 8, 8], -16)


def scale_and_backward(scaler, loss):
    (scaled := scaler.scale(loss)).backward()
    return scaled


def test_gradients_are_unscaled_once(scaler):
    optimizer = SGD(1.0, [weight := to_tensor([0.0], stop_gradient=False)])
    scale_and_backward(scaler, weight * 3)
    scaler.unscale_(optimizer)
    with pytest.raises(RuntimeError, match="were unscaled"):
        scaler.unscale_(optimizer)
    scaler.step(optimizer)
    assert weight.item() == -3


def test_state_carries_over(scaler):
    scaler.set_incr_ratio(3.0)
    scaler.set_init_loss_scaling(4.0)
    (resumed := GradScaler()).load_state_dict(scaler.state_dict())
    assert (resumed.get_incr_ratio(), resumed.scale(ops.ones([])).item()) == (3, 4)
