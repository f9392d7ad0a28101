"""Model's loop, its callbacks and its metrics."""

import numpy as np
import pytest

from sampan import nn, optimizer
from sampan.core import seed, to_tensor, unique_name
from sampan.dataloader import TensorDataset
from sampan.trainer import Model, callbacks, flops, metrics, summary

X = np.random.default_rng(0).normal(size=(50, 4)).astype("float32")
Y = (X[:, :1] > X[:, 1:2]).astype("int64")
DATA = TensorDataset([to_tensor(X), to_tensor(Y)])


def prepared(rate=0.1, kind=optimizer.Adam):
    seed(0)
    with unique_name.guard():
        model = Model(nn.Linear(4, 2))
    model.prepare(
        kind(rate, parameters=model.parameters()), nn.CrossEntropyLoss(), metrics.Accuracy()
    )
    return model


def weights(model):
    return model.network.weight.numpy()


def test_fit_learns_and_evaluate_and_predict_agree_with_numpy():
    model = prepared()
    model.fit(DATA, DATA, batch_size=8, epochs=10, verbose=0)
    logits = X @ weights(model) + model.network.bias.numpy()
    losses = np.log(np.exp(logits).sum(1)) - np.take_along_axis(logits, Y, 1)[:, 0]
    scores = model.evaluate(DATA, 16, verbose=0)
    assert scores == {
        "loss": [pytest.approx(losses[48:].mean(), 1e-3)],
        "acc": np.mean(logits.argmax(1) == Y[:, 0]),
    }
    assert scores["acc"] > 0.9
    (predicted,) = model.predict(DATA, 16, stack_outputs=True, verbose=0)
    np.testing.assert_allclose(predicted, logits, 1e-4, 1e-5)


def test_accumulated_batches_add_their_gradients():
    whole, parts = prepared(0.2, optimizer.SGD), prepared(0.1, optimizer.SGD)
    whole.fit(DATA, batch_size=50, shuffle=False, verbose=0)
    parts.fit(DATA, batch_size=25, shuffle=False, verbose=0, accumulate_grad_batches=2)
    np.testing.assert_allclose(weights(parts), weights(whole), 1e-5)


def test_a_checkpoint_resumes_bit_for_bit(tmp_path):
    straight, resumed = prepared(), prepared()
    straight.fit(DATA, batch_size=8, epochs=2, shuffle=False, verbose=0, save_dir=str(tmp_path))
    resumed.load(tmp_path / "0")
    resumed.fit(DATA, batch_size=8, shuffle=False, verbose=0)
    np.testing.assert_array_equal(weights(resumed), weights(straight))


def test_a_checkpoint_that_does_not_fit_changes_nothing(tmp_path):
    Model(nn.Linear(5, 2)).save(tmp_path / "other")
    before = weights(model := prepared())
    with pytest.raises(ValueError, match=r"weight has shape \[4, 2\], but has shape \[5, 2\]"):
        model.load(tmp_path / "other")
    np.testing.assert_array_equal(weights(model), before)


class Counter(callbacks.Callback):
    steps = 0

    def on_train_batch_end(self, step, logs=None):
        self.steps += 1


def test_num_iters_counts_across_epochs_and_drives_the_schedule():
    schedule, counter = optimizer.lr.ExponentialDecay(1.0, 0.5), Counter()
    prepared(schedule).fit(DATA, batch_size=10, num_iters=7, verbose=0, callbacks=counter)
    assert (counter.steps, schedule.get_lr()) == (7, 0.5**7)


@pytest.mark.parametrize("patience", [0, 2])
def test_early_stopping_ends_a_run_that_does_not_improve(patience):
    counter, stop = Counter(), callbacks.EarlyStopping(patience=patience, verbose=0)
    prepared(0.0).fit(DATA, DATA, 50, epochs=9, verbose=0, callbacks=[counter, stop])
    assert counter.steps == patience + 1


@pytest.mark.parametrize(
    ("patience", "cooldown", "cuts"), [(1, 0, 4), (1, 1, 4), (1, 2, 2), (2, 0, 2)]
)
def test_a_plateau_lowers_the_rate(patience, cooldown, cuts):
    model = prepared(1e-9)
    plateau = callbacks.ReduceLROnPlateau(
        factor=0.5, patience=patience, cooldown=cooldown, verbose=0
    )
    model.fit(DATA, DATA, 50, epochs=5, verbose=0, callbacks=plateau)
    assert model._optimizer.get_lr() == 1e-9 / 2**cuts


def test_progress_shows_the_loss_and_the_metrics(capsys):
    prepared().fit(DATA, batch_size=25, log_freq=1)
    printed = capsys.readouterr().out
    assert all(text in printed for text in ["Epoch 1/1", "step 2/2", "loss: ", "acc: "])


def test_binary_metrics():
    scores, labels = np.array([0.9, 0.8, 0.3, 0.6, 0.1]), np.array([1, 0, 1, 1, 0])
    for metric, expected in [(metrics.Precision(), 2 / 3), (metrics.Recall(), 2 / 3)]:
        metric.update(scores, labels)
        assert metric.accumulate() == pytest.approx(expected)
    (area := metrics.Auc()).update(np.stack([1 - scores, scores], 1), labels[:, None])
    assert area.accumulate() == pytest.approx(4 / 6)


def test_summary_and_flops(capsys):
    net = nn.Sequential(nn.Conv2D(1, 2, 3, bias_attr=False), nn.Flatten(), nn.Linear(18, 5))
    net[0].weight.stop_gradient = True
    assert summary(net, (1, 1, 5, 5)) == {"total_params": 113, "trainable_params": 95}
    assert "[1, 2, 3, 3]" in capsys.readouterr().out
    assert flops(net, [1, 1, 5, 5]) == 18 * 9 + 18 * 5
    assert net.training


def test_each_batch_sets_the_mode_of_every_sublayer():
    net = nn.Sequential(nn.Linear(2, 2), nn.Dropout())
    model, batch = Model(net), [np.ones((2, 2), "float32")]
    model.prepare(optimizer.SGD(0.0, net.parameters()), nn.MSELoss())
    net[1].eval()
    model.train_batch(batch, batch)
    assert net[1].training
    net.eval()[1].train()
    model.predict_batch(batch)
    assert not net[1].training
