"""Rules that later releases changed: gradients that never add up, windows, slices and feeds."""

import numpy as np
from _common import digest, first_value, start

from paddle import fluid
from paddle.fluid import dygraph, layers

rng = np.random.RandomState(0)
place = fluid.CPUPlace()

# Each player clears only its own gradients, though each pass reaches both.
with dygraph.guard():
    players = dygraph.Linear(3, 4), dygraph.Linear(4, 1)
    for parameter in players[0].parameters() + players[1].parameters():
        parameter.set_value(first_value(parameter))
    optimizers = [fluid.optimizer.SGD(0.3, parameter_list=x.parameters()) for x in players]
    noise = dygraph.to_variable(rng.randn(5, 3).astype("float32"))
    noise.stop_gradient = False
    for turn in (0, 1, 0, 1, 0):
        loss = layers.mean(layers.square(players[1](players[0](noise)) - turn))
        loss.backward()
        optimizers[turn].minimize(loss)
        players[turn].clear_gradients()
        digest(loss.numpy() * 100, noise.gradient() * 100)
    # Dropout only scales inside no_grad, and an eval() there ends with the block.
    ones = layers.ones([9, 99], "float32")
    with dygraph.no_grad():
        digest(layers.reduce_min(layers.dropout(ones, 0.25)).numpy())
        players[0].eval()
    digest(layers.reduce_min(layers.dropout(ones, 0.25)).numpy())

image = fluid.data("image", [1, 1, 3, 5])
ids = layers.concat([fluid.data("ids", [2, 1], "int64")] * 2)
ids.stop_gradient = False
loss = layers.mean(layers.square(fluid.embedding(ids, [4, 3])))
fluid.optimizer.SGD(1.0).minimize(loss)
back = layers.fill_constant([1], "int32", -1)
results = [
    loss * 1000,
    layers.pool2d(image, 2, "avg", 2, ceil_mode=True, exclusive=False),
    layers.pool2d(image, 2, "avg", 2, "SAME", exclusive=False),
    layers.leaky_relu(image, 2.0),
    layers.hard_shrink(image, 1.0),
    layers.strided_slice(image, [2, 3], [0, 3], [-1, -1], [1, -1]),
    layers.strided_slice(image, [3], [3], [back], [-1]),
]

# No input declares the LoD that the search reads.
words, scores = fluid.data("words", [None, 1], "int64"), fluid.data("scores", [None, 1])
time, end = (layers.fill_constant([1], "int64", n) for n in (0, 3))
arrays = layers.array_write(layers.reshape(words, [-1, 1]), time), layers.array_write(scores, time)


def step(time, words, scores):
    best, candidates = layers.topk(layers.softmax(layers.embedding(words, [6, 6])), 2)
    best = layers.lod_reset(layers.elementwise_add(layers.log(best), scores, axis=0), words)
    found = layers.beam_search(words, scores, candidates, best, 2, 1)
    time = layers.increment(time, in_place=False)
    for at in (0, 1):
        layers.array_write(found[at], time, arrays[at])
    return time, found[0], found[1]


layers.while_loop(lambda time, *_: time < end, step, [time, words, scores], is_test=True)
results += layers.beam_search_decode(arrays[0], arrays[1], 2, 1)
rows = layers.fc(fluid.data("rows", [None, 2]), 3)
results += [
    layers.sequence_reverse(rows),
    layers.sequence_expand_as(layers.ones([2, 1], "float32"), rows),
]

feed = {
    "image": np.arange(-4, 11, dtype="float32").reshape(1, 1, 3, 5),
    "ids": np.array([[1], [3]]),
    "words": fluid.create_lod_tensor(np.array([[0], [3]]), [[1, 1], [1, 1]], place),
    "scores": fluid.create_lod_tensor(np.array([[0], [-1]], "float32"), [[1, 1], [1, 1]], place),
    "rows": fluid.create_lod_tensor(rng.randn(5, 2).astype("float32"), [[2, 3]], place),
}
executor = start()
for _ in range(2):
    digest(*executor.run(feed=feed, fetch_list=results, return_numpy=False))
