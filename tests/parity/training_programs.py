"""Saves training programs, and the losses that they give from the saved state on.

Run as ``python training_programs.py NAME`` under Sampan or Paddle 1.8.5, 2.6.2 or 3.3.1,
and so in Python 3.7's syntax.
It writes ``NAME.zip``. The tests also build the programs in Sampan.
"""

import json
import os
import shutil
import sys
import tempfile

import numpy as np
from training_data import STEPS, batch

import paddle


def fluid_cases():
    """Return by name functions that build a program in Paddle 1.8's API, and return its loss."""
    from paddle import fluid
    from paddle.fluid import clip, layers, optimizer, regularizer

    def linear(x, y):
        return layers.fc(x, 3)

    def convolutional(x, y):
        x = layers.batch_norm(layers.conv2d(x, 3, 3, padding=1, bias_attr=False), act="relu")
        x = layers.dropout(layers.pool2d(x + x * x, 2, pool_stride=2), 0.0)
        words = layers.embedding(y, [3, 2], is_sparse=True)
        frozen = layers.tanh(layers.fc(words, 2))
        frozen.stop_gradient = True
        return layers.fc(layers.concat([layers.flatten(x), words, frozen], 1), 3)

    def branching(x, y):
        hidden = layers.fc(x, 3)
        is_positive = layers.reduce_sum(x) > 0
        return layers.cond(is_positive, lambda: layers.tanh(hidden), lambda: layers.fc(hidden, 3))

    def case(network, rule):
        def build():
            x, y = fluid.data("x", [None, 2, 4, 4]), fluid.data("y", [None, 1], "int64")
            scores = layers.softmax(network(x, y))
            layers.accuracy(scores, y)
            loss = layers.mean(layers.cross_entropy(scores, y))
            rule().minimize(loss)
            return loss

        return build

    def adam():
        rate = layers.piecewise_decay([3], [0.05, 0.01])
        limit = clip.GradientClipByGlobalNorm(0.5)
        return optimizer.Adam(
            rate, epsilon=1e-3, regularization=regularizer.L2Decay(0.1), grad_clip=limit
        )

    def momentum():
        rate, limit = layers.exponential_decay(0.1, 1, 0.5), clip.GradientClipByNorm(0.5)
        return optimizer.Momentum(rate, 0.9, None, True, regularizer.L1Decay(0.1), limit)

    return {
        "adam": case(convolutional, adam),
        "momentum": case(linear, momentum),
        "sgd": case(branching, lambda: optimizer.SGD(layers.noam_decay(16, 3))),
        "adamax": case(linear, lambda: optimizer.Adamax(0.05)),
        "adagrad": case(linear, lambda: optimizer.Adagrad(0.05)),
        "decayed": case(linear, lambda: optimizer.DecayedAdagrad(0.05)),
        "adadelta": case(linear, lambda: optimizer.Adadelta(0.5, 1e-3)),
        "rmsprop": case(linear, lambda: optimizer.RMSProp(0.02, momentum=0.5, centered=True)),
        "ftrl": case(linear, lambda: optimizer.Ftrl(0.1, 0.01, 0.01)),
        "lamb": case(linear, lambda: optimizer.Lamb(0.1)),
        "lars": case(linear, lambda: optimizer.LarsMomentum(1.0, 0.9, 0.05)),
    }


def cases():
    """Like `fluid_cases`, in the API of Paddle 2 and 3."""
    from paddle import nn, optimizer, static

    def linear(x, y):
        return nn.Linear(32, 3)(x.flatten(1))

    def convolutional(x, y):
        x = nn.BatchNorm2D(3)(nn.Conv2D(2, 3, 3, padding=1, bias_attr=False)(x))
        x = nn.MaxPool2D(2)(nn.functional.relu(x + x * x)).flatten(1)
        words = nn.Embedding(3, 2)(y).squeeze(1)
        frozen = paddle.tanh(nn.Linear(2, 2)(words))
        frozen.stop_gradient = True
        return nn.Linear(16, 3)(paddle.concat([x, words, frozen], 1))

    def attending(x, y):
        x = nn.TransformerEncoderLayer(4, 2, 4, 0.0, "gelu")(x.reshape([-1, 8, 4]))
        first, second = paddle.split(x, 2, 2)
        return nn.Linear(2, 3)((first * second).sum(1) + second[:, 0])

    def case(network, rule):
        def build():
            x, y = static.data("x", [None, 2, 4, 4]), static.data("y", [None, 1], "int64")
            loss = nn.functional.cross_entropy(network(x, y), y)
            rule().minimize(loss)
            return loss

        return build

    def adamw():
        rate, limit = optimizer.lr.StepDecay(0.05, 2), nn.ClipGradByGlobalNorm(0.5)
        return optimizer.AdamW(rate, epsilon=1e-3, weight_decay=0.3, grad_clip=limit)

    def sgd():
        return optimizer.SGD(0.1, None, paddle.regularizer.L1Decay(0.1), nn.ClipGradByNorm(0.5))

    return {
        "adamw": case(convolutional, adamw),
        "momentum": case(attending, lambda: optimizer.Momentum(0.05, weight_decay=0.1)),
        "sgd": case(linear, sgd),
        "adam": case(linear, lambda: optimizer.Adam(0.05, weight_decay=0.1)),
        "adamax": case(linear, lambda: optimizer.Adamax(0.05)),
        "adagrad": case(linear, lambda: optimizer.Adagrad(0.05)),
        "adadelta": case(linear, lambda: optimizer.Adadelta(0.5, 1e-3)),
        "rmsprop": case(linear, lambda: optimizer.RMSProp(0.02, momentum=0.5, centered=True)),
        "lamb": case(linear, lambda: optimizer.Lamb(0.1)),
    }


def record(api, build, prefix):
    """Save after one step, and return the loss's name, the next losses and the last parameters."""
    main, startup = api.Program(), api.Program()
    with api.program_guard(main, startup), api.scope_guard(api.global_scope().new_scope()):
        loss = build()
        if hasattr(main, "num_ops"):
            paddle._C_ops.set_persistable_value(loss, "loss")  # PIR's results have no names.
        executor = api.Executor(api.cpu_places(1)[0])
        executor.run(startup)
        executor.run(main, batch(0))
        for op in () if hasattr(main, "num_ops") else (op for b in main.blocks for op in b.ops):
            if op.has_attr("op_callstack"):  # It has this machine's paths.
                op._remove_attr("op_callstack")
        api.save(main, prefix)
        steps = range(1, STEPS + 1)
        losses = [executor.run(main, batch(at), [loss])[0].item() for at in steps]
        names = [each.name for each in main.global_block().all_parameters()]
        held = {name: np.array(api.global_scope().find_var(name).get_tensor()) for name in names}
    return {
        "loss": "loss" if hasattr(main, "num_ops") else loss.name,
        "losses": losses,
        "norms": {name: float(np.linalg.norm(array)) for name, array in held.items()},
    }


if __name__ == "__main__":
    if paddle.__version__.startswith("1"):
        from paddle import fluid as api

        chosen = fluid_cases()
    else:
        paddle.enable_static()
        api, chosen = paddle.static, cases()
    with tempfile.TemporaryDirectory() as folder:
        found = {name: record(api, chosen[name], os.path.join(folder, name)) for name in chosen}
        with open(os.path.join(folder, "expected.txt"), "w") as file:
            json.dump(found, file, indent=1)
        shutil.make_archive(sys.argv[1], "zip", folder)
