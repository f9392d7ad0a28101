"""Training on three places, whose gradients are averaged whatever the loss does with its batch."""

import os

import numpy as np
from _common import digest, start

from paddle import fluid
from paddle.fluid import layers

os.environ["CPU_NUM"] = "3"
place, rng = fluid.CPUPlace(), np.random.RandomState(0)


def batch(size):
    lengths = rng.randint(1, 4, size).tolist()
    ids = rng.randint(0, 12, (sum(lengths), 1)).astype("int64")
    words = fluid.create_lod_tensor(ids, [lengths], place)
    return {"words": words, "y": rng.randn(size, 1).astype("float32")}


def train(reduce, is_sparse, make_optimizer):
    words = fluid.data("words", [None, 1], "int64", lod_level=1)
    y = fluid.data("y", [None, 1])
    pooled = layers.sequence_pool(layers.embedding(words, [12, 4], is_sparse=is_sparse), "sum")
    guess = layers.fc(layers.batch_norm(pooled, moving_mean_name="moving"), 1)
    loss = reduce(layers.square(guess - y))
    loss.persistable = True
    make_optimizer().minimize(loss)
    error = layers.mean(layers.abs(guess - y))
    executor = start()
    compiled = fluid.CompiledProgram(fluid.default_main_program()).with_data_parallel(loss.name)
    for feed in (batch(12), batch(11), [batch(3), batch(5), batch(4)], batch(12)):
        digest(*executor.run(compiled, feed, [loss, error.name, "fc_0.b_0@GRAD"]))
        for name in ("embedding_0.w_0", "fc_0.w_0", "moving"):
            digest(np.array(fluid.global_scope().find_var(name).get_tensor()))


def clipped():
    rate = layers.exponential_decay(0.1, 1, 0.5)
    clip, decay = fluid.clip.GradientClipByGlobalNorm(2.0), fluid.regularizer.L2Decay(0.1)
    return fluid.optimizer.Momentum(rate, 0.9, regularization=decay, grad_clip=clip)


for settings in (
    (layers.reduce_sum, False, lambda: fluid.optimizer.SGD(0.02)),
    (layers.reduce_sum, True, lambda: fluid.optimizer.SGD(0.02)),
    (layers.mean, True, lambda: fluid.optimizer.Adam(0.02, lazy_mode=True)),
    (layers.mean, False, clipped),
):
    programs = fluid.program_guard(fluid.Program(), fluid.Program())
    with programs, fluid.scope_guard(fluid.Scope()), fluid.unique_name.guard():
        train(*settings)
