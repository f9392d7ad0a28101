"""Layers with parameters or state that few models use, trained together."""

import numpy as np
from _common import STEPS, start

from paddle import fluid
from paddle.fluid import layers as L

rng, place = np.random.RandomState(0), fluid.CPUPlace()
feed = {
    "x": rng.randn(6, 5).astype("float32"),
    "image": rng.randn(2, 4, 5, 5).astype("float32"),
    "label": np.array([[0], [2], [1], [2], [4], [3]]),
    "teacher": np.array([[-2], [-1], [0.3], [1.6], [0], [1]], "float32"),
    "table": np.array([[0, 1, -1], [0, 2, 3]] * 3),
    "code": np.array([[0, 1, -1], [1, 0, 1]] * 3),
}
x, image, label, teacher, table, code = (
    fluid.data(k, [None, *v.shape[1:]], v.dtype.name) for k, v in feed.items()
)
feed["text"] = fluid.create_lod_tensor(np.array([[1], [2], [2]], "int32"), [[2, 1]], place)
text, h = fluid.data("text", [None, 1], "int32", 1), L.fc(x, 4, act="tanh")
chosen = L.concat([label, L.expand(4 - label, [1, 2])], 1)
rows = L.fc(L.im2sequence(image, [3, 2], 2, [1, 0]), 4)
padded = L.reshape(L.fc(x, 4), [3, 2, 4]), L.assign(np.array([[1, 2], [3, 0]], "int32"))
lengths = (L.cast(L.assign(np.array(n, "int32")), "int64") for n in ([3, 2], [2, 1]))
shifts, shares = L.conv2d(image, 18, 3), L.conv2d(image, 9, 3, act="sigmoid")
centers = fluid.ParamAttr(initializer=fluid.initializer.Constant(0.1), trainable=False)
normed = fluid.WeightNormParamAttr(1, "normed")
terms = [
    L.nce(h, label * 0, 1, L.abs(teacher), num_neg_samples=3),
    L.hsigmoid(h, label, 5),
    L.hsigmoid(h, label, 4, path_table=table, path_code=code, is_custom=True),
    L.center_loss(h, label, 5, 0.3, centers),
    L.teacher_student_sigmoid_loss(L.fc(h, 1), teacher),
    L.sampled_softmax_with_cross_entropy(
        L.fc(h, 5), label, 2, 1, True, True, chosen, L.softmax(x[:, :3])
    ),
    L.warpctc(rows, text),
    L.warpctc(*padded, 0, False, *lengths),
    L.square(L.gru_unit(L.fc(x, 12), h, 12)[0]),
    L.square(L.gru_unit(L.fc(x, 12), h, 12, origin_mode=True)[0]),
    L.square(L.deformable_conv(image, shifts, shares, 2, 3, deformable_groups=1, im2col_step=1)),
    L.inplace_abn(L.fc(x, 3), "leaky_relu", act_alpha=0.2),
    L.square(L.fc(x, 3, param_attr=normed) - 1),
]
losses = list(map(L.mean, terms))
decaying = fluid.contrib.extend_with_decoupled_weight_decay(fluid.optimizer.Momentum)
decaying(weight_decay=0.02, learning_rate=0.05, momentum=0.5).minimize(L.sums(losses))
executor = start()
for _ in range(STEPS):
    print(*(f"{loss[0]:.6g}" for loss in executor.run(feed=feed, fetch_list=losses)))
