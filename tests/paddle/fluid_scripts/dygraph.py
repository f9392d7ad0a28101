"""A model of layer classes, trained and evaluated inside a guard."""

import numpy as np
from _common import STEPS, first_value, report

from paddle import fluid
from paddle.fluid.dygraph import BatchNorm, Conv2D, GRUUnit, LayerNorm, Linear, Pool2D, to_variable


class Net(fluid.dygraph.Layer):
    def __init__(self):
        super().__init__()
        self.features = fluid.dygraph.Sequential(
            Conv2D(1, 3, 3, bias_attr=False), BatchNorm(3, act="leaky_relu"), Pool2D(2, "max", 2)
        )
        self.project, self.cell, self.norm = Linear(9, 12), GRUUnit(12), LayerNorm(4)
        self.classify = Linear(4, 3, act="softmax")

    def forward(self, image):
        rows = self.project(fluid.layers.reshape(self.features(image), [0, 3, 9]))
        hidden = fluid.layers.zeros([image.shape[0], 4], "float32")
        for at in range(3):
            hidden, _, _ = self.cell(rows[:, at], hidden)
        hidden = self.norm(hidden)
        return self.classify(hidden if self.training else fluid.layers.dropout(hidden, 0.5))


rng = np.random.RandomState(0)
with fluid.dygraph.guard():
    net = Net()
    for parameter in net.parameters():
        if not parameter.stop_gradient:
            parameter.set_value(first_value(parameter))
    clip = fluid.clip.GradientClipByValue(0.05, need_clip=lambda p: p.name.startswith("linear"))
    optimizer = fluid.optimizer.Momentum(0.5, 0.9, net.parameters(), grad_clip=clip)
    for _ in range(STEPS):
        labels = rng.randint(0, 3, (8, 1)).astype("int64")
        image = to_variable((rng.randn(8, 1, 8, 8) + labels[..., None, None]).astype("float32"))
        net.train()
        loss = fluid.layers.mean(fluid.layers.cross_entropy(net(image), to_variable(labels)))
        loss.backward()
        optimizer.minimize(loss)
        net.clear_gradients()
        net.eval()
        tested = fluid.layers.mean(fluid.layers.cross_entropy(net(image), to_variable(labels)))
        report(loss.numpy(), tested.numpy())
