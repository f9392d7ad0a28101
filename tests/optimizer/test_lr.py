import copy
import math

import numpy as np
import pytest

from sampan.core import to_tensor
from sampan.optimizer import lr
from sampan.optimizer.lr import formulas

# Each schedule's first rates, worked out by hand.
RATES = [
    (lr.NoamDecay(4, 4, 16), [0, 1, 2, 3, 4, 8 / 5**0.5]),
    (lr.PiecewiseDecay([1, 3], [9, 5, 2]), [9, 5, 5, 2, 2]),
    (lr.NaturalExpDecay(8, math.log(2)), [8, 4, 2, 1]),
    (lr.InverseTimeDecay(6, 0.5), [6, 4, 3, 2.4]),
    (lr.ExponentialDecay(8, 0.5), [8, 4, 2, 1]),
    (lr.PolynomialDecay(10, 3, 1, power=2), [10, 5, 2, 1, 1]),
    (lr.PolynomialDecay(12, 2, 0, cycle=True), [12, 6, 0, 3, 0, 2, 0]),
    (lr.StepDecay(8, 2, 0.5), [8, 8, 4, 4, 2]),
    (lr.StepDecay(8, 2, 0.5, last_epoch=2), [4, 2, 2, 1]),
    (lr.MultiStepDecay(8, [1, 4], 0.5), [8, 4, 4, 4, 2, 2]),
    (lr.LambdaDecay(2, lambda epoch: epoch + 1), [2, 4, 6, 8]),
    (lr.MultiplicativeDecay(2, lambda epoch: epoch + 1), [2, 4, 12, 48]),
    (lr.LinearWarmup(7, 2, 1, 5), [1, 3, 7, 7]),
    (lr.LinearWarmup(lr.ExponentialDecay(8, 0.5), 2, 0, 8), [0, 4, 8, 4, 2, 1]),
    (lr.LinearLR(8, 3, 0.25), [2, 4, 6, 8, 8]),
    (lr.CosineAnnealingDecay(5, 3, 1), [5, 4, 2, 1, 2, 4, 5, 4]),
    (lr.CosineAnnealingWarmRestarts(5, 3, eta_min=1), [5, 4, 2, 5, 4, 2, 5]),
    (lr.CosineAnnealingWarmRestarts(4, 1, 3), [4, 4, 3, 1, 4]),
    (lr.OneCycleLR(8, 6, 4, 0, 0.5), [2, 5, 8, 6, 2, 0, 2]),
    (lr.OneCycleLR(8, 8, 4, 0.5, 0.375, "linear", True), [2, 5, 8, 5, 2, 1.5, 1, 0.5]),
    (lr.OneCycleLR(8, 5, 4, 0, 0.2, "linear"), [8, 6, 4, 2, 0, 0]),
    (lr.CyclicLR(1, 7, 2, 3), [1, 4, 7, 5, 3, 1, 4]),
    (lr.CyclicLR(1, 9, 1, mode="triangular2"), [1, 9, 1, 5, 1, 3]),
    (lr.CyclicLR(1, 9, 1, mode="exp_range", exp_gamma=0.5), [1, 5, 1, 2]),
    (lr.CyclicLR(1, 2, 1, scale_fn=float), [1, 2, 1, 3]),
    (lr.CyclicLR(1, 2, 1, scale_fn=float, scale_mode="iterations"), [1, 2, 1, 4]),
]

each_schedule = pytest.mark.parametrize(
    ("schedule", "rates"), RATES, ids=[type(schedule).__name__ for schedule, _ in RATES]
)


def run(schedule, count):
    rates = [schedule()]
    while len(rates) < count:
        schedule.step()
        rates.append(schedule())
    return rates


@each_schedule
def test_rates_by_stepping_and_by_jumping(schedule, rates):
    schedule = copy.deepcopy(schedule)
    first = schedule.last_epoch
    assert run(schedule, len(rates)) == pytest.approx(rates)
    for epoch, rate in reversed(list(enumerate(rates, first))):
        schedule.step(epoch)
        assert schedule() == pytest.approx(rate)


@each_schedule
def test_resuming_is_exact(schedule, rates):
    original, resumed = copy.deepcopy(schedule), copy.deepcopy(schedule)
    run(original, 3)
    resumed.set_state_dict(original.state_dict())
    assert run(resumed, len(rates) - 2) == run(original, len(rates) - 2)


def test_warm_restarts_take_fractional_epochs():
    schedule = lr.CosineAnnealingWarmRestarts(4, 1, 2)
    schedule.step(2 + 1 / 3)
    assert schedule() == pytest.approx(1)


@pytest.mark.parametrize(
    ("settings", "metrics", "rates"),
    [
        ({"patience": 1}, [5, 4, 4, 4, 4, 4, 3], [8, 8, 8, 4, 4, 2, 2]),
        ({"mode": "max", "cooldown": 1}, [1, 2, 2, 2, 2], [8, 8, 4, 4, 2]),
        ({"min_lr": 3}, [1, 1, 1, 1], [8, 4, 3, 3]),
        ({"epsilon": 3}, [1, 1, 1], [8, 4, 4]),
        ({"threshold": 0.5}, [10, 6, 4], [8, 4, 4]),
        ({"threshold": 0.5}, [-10, -10, -16], [8, 8, 8]),
        ({"threshold": 0.5, "threshold_mode": "abs"}, [10, 6, 5.75], [8, 8, 4]),
        ({}, [math.nan, 2, 1, math.nan], [8, 8, 8, 4]),
    ],
)
def test_a_plateau_lowers_the_rate_across_restarts(settings, metrics, rates):
    state, found = None, []
    for metric, wrap in zip(metrics, [float, to_tensor, np.atleast_1d] * 3, strict=False):
        schedule = lr.ReduceOnPlateau(8, **{"factor": 0.5, "patience": 0, **settings})
        schedule.set_state_dict(state or schedule.state_dict())
        schedule.step(wrap(metric))
        state = schedule.state_dict()
        found.append(schedule())
    assert found == rates


def test_a_subclass_defines_its_rate_and_its_state(capsys):
    class Counting(lr.LRScheduler):
        calls = 0

        def get_lr(self):
            self.calls += 1
            return self.base_lr * self.calls

        def state_keys(self):
            self.keys = ["last_epoch", "last_lr", "calls"]

    schedule = Counting(0.5, verbose=True)
    assert run(schedule, 2) == [0.5, 1]
    assert schedule.state_dict() == {"last_epoch": 1, "last_lr": 1, "calls": 2}
    assert capsys.readouterr().out.endswith("Epoch 1: Counting set learning rate to 1.0.\n")


@pytest.mark.parametrize(
    ("make", "error", "message"),
    [
        (lr.LRScheduler, NotImplementedError, "must define get_lr"),
        (lambda: lr.StepDecay(-1, 2), ValueError, "learning_rate is -1"),
        (lambda: lr.StepDecay(1, 2.0), TypeError, "StepDecay: step_size is 2.0"),
        (lambda: lr.StepDecay(1, 0), ValueError, "step_size is 0"),
        (lambda: lr.ExponentialDecay(1, 1), ValueError, "gamma is 1"),
        (lambda: lr.MultiStepDecay(1, [3, 2]), ValueError, "increasing"),
        (lambda: lr.PiecewiseDecay([1, 2], [1, 2]), ValueError, "longer than boundaries"),
        (lambda: lr.LinearWarmup(1, 2, 0.5, 0.1), ValueError, "end_lr is 0.1"),
        (lambda: lr.LambdaDecay(1, 3), TypeError, "must be a function"),
        (lambda: lr.OneCycleLR(1, 5).step(6), ValueError, "at most 5"),
        (lambda: lr.CyclicLR(1, 2, 3, mode="saw"), ValueError, "mode is 'saw'"),
        (lambda: lr.ReduceOnPlateau(1).step(to_tensor([1, 2])), TypeError, "metrics"),
        (lambda: lr.CosineAnnealingWarmRestarts(1, 2, 2).step(math.inf), ValueError, "finite"),
    ],
)
def test_bad_settings_are_named(make, error, message):
    with pytest.raises(error, match=message):
        make()


@pytest.mark.parametrize(
    ("formula", "settings", "rates"),
    [
        (formulas.exponential, (8, 2, 0.5, True), [8, 4, 4, 2]),
        (formulas.natural_exp, (8, 1, math.log(2), False), [4, 2, 1, 0.5]),
        (formulas.inverse_time, (6, 1, 0.5, False), [4, 3, 2.4, 2]),
        (formulas.polynomial, (12, 2, 0, 1, True), [6, 0, 3, 0]),
        (formulas.piecewise, ([2, 4], [9, 5, 2]), [9, 5, 5, 2]),
        (formulas.noam, (4, 4, 16), [1, 2, 3, 4]),
        (formulas.cosine, (8, 2, 2), [8, 4, 4, 0]),
        (formulas.warmup, (7.0, 3, 1, 4), [2, 3, 7, 7]),
    ],
)
def test_formulas_of_a_step_tensor(formula, settings, rates):
    actual = formula(to_tensor([1.0, 2, 3, 4]), *settings)
    assert actual.tolist() == pytest.approx(rates, abs=1e-5)


def test_a_warmup_asks_its_schedule_for_the_closed_form():
    class Halving(lr.LRScheduler):
        def get_lr(self):
            return self.last_lr / 2

        def _get_closed_form_lr(self):
            return 8 / 2**self.last_epoch

    assert run(lr.LinearWarmup(Halving(1), 2, 0, 8), 5) == [0, 4, 8, 4, 2]


@pytest.mark.parametrize(
    ("kind", "paddles"), [(lr.CosineAnnealingDecay, 0.0284833), (lr.LinearLR, 0.0825)]
)
def test_a_longer_schedule_goes_on_from_the_saved_rate(kind, paddles):
    run(short := kind(0.1, 5), 4)
    (longer := kind(0.1, 10)).set_state_dict(short.state_dict())
    assert run(longer, 2) == pytest.approx([short(), paddles], 1e-5)
    assert kind(0.1, 5, last_epoch=2)() == pytest.approx(short())
