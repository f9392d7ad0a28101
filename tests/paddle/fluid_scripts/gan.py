"""A GAN whose two programs share parameters by name, and each train their own."""

import numpy as np
from _common import STEPS, report, start

from paddle import fluid
from paddle.fluid import layers


def attrs(name):
    return {"param_attr": name + ".w", "bias_attr": name + ".b"}


def normalised(x, name, act):
    statistics = {"moving_mean_name": name + ".m", "moving_variance_name": name + ".v"}
    return layers.batch_norm(x, act, **attrs(name), **statistics)


def generate(noise):
    y = normalised(layers.fc(noise, 4 * 3 * 3, **attrs("g1")), "g2", "relu")
    y = layers.reshape(y, [-1, 4, 3, 3])
    return layers.conv2d_transpose(y, 1, [6, 6], None, 1, 2, act="tanh", **attrs("g3"))


def judged(image, truth):
    y = layers.conv2d(image, 4, 3, stride=2, padding=1, **attrs("d1"))
    logit = layers.fc(normalised(y, "d2", "leaky_relu"), 1, **attrs("d3"))
    wanted = layers.fill_constant_batch_size_like(logit, [-1, 1], "float32", truth)
    return layers.mean(layers.sigmoid_cross_entropy_with_logits(logit, wanted))


d_program, g_program = fluid.Program(), fluid.Program()
with fluid.program_guard(d_program):
    real, fake = (layers.data(name, shape=[1, 6, 6]) for name in ("real", "fake"))
    d_loss = judged(real, 1.0) + judged(fake, 0.0)
with fluid.program_guard(g_program):
    generated = generate(layers.data("noise", shape=[5]))
    sampler = g_program.clone()
    g_loss = judged(generated, 1.0)

fluid.optimizer.Adam(learning_rate=0.01).minimize(d_loss)
own = [parameter.name for parameter in sampler.global_block().all_parameters()]
fluid.optimizer.Adam(learning_rate=0.01).minimize(g_loss, parameter_list=own)

executor = start(d_program, g_program)
rng = np.random.RandomState(0)
for _ in range(STEPS):
    noise = {"noise": rng.uniform(-1, 1, (8, 5)).astype("float32")}
    (images,) = executor.run(sampler, feed=noise, fetch_list=[generated])
    feed = {"real": rng.rand(8, 1, 6, 6).astype("float32"), "fake": images}
    report(executor.run(d_program, feed, [d_loss])[0], executor.run(g_program, noise, [g_loss])[0])
