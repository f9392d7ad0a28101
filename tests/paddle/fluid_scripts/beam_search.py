"""Decoding with `beam_search`, in a While block, where sources end at different steps."""

import tempfile

import numpy as np
from _common import digest, start

from paddle import fluid
from paddle.fluid import layers as L

WORDS, BEAM, END = 7, 3, 1


def decode(is_accumulated):
    counter, limit = L.zeros([1], "int64"), L.fill_constant([1], "int64", 7)
    states, ids, scores = (L.array_write(x, counter) for x in (context, first_ids, first_scores))
    going = L.less_than(counter, limit)
    with L.While(going).block():
        pre_ids, state, pre_scores = (L.array_read(x, counter) for x in (ids, states, scores))
        inputs = [L.sequence_expand(state, pre_scores), L.embedding(pre_ids, [WORDS, 4])]
        state = L.fc(inputs, 4, act="tanh")
        logits = L.fc(L.lod_reset(state, pre_scores), WORDS)
        chances = L.softmax(logits * 9 + L.cast(counter, "float32") * pull)
        if is_accumulated:
            best, words = L.topk(chances, BEAM)
            candidates = words, L.elementwise_add(L.log(best), L.reshape(pre_scores, [-1]), axis=0)
        else:
            candidates = None, chances
        found = L.beam_search(pre_ids, pre_scores, *candidates, BEAM, END, 0, is_accumulated)
        L.increment(counter)
        for x, array in ((state, states), (found[0], ids), (found[1], scores)):
            L.array_write(x, counter, array)
        L.logical_and(L.less_than(counter, limit), L.logical_not(L.is_empty(found[0])), going)
    return L.beam_search_decode(ids, scores, BEAM, END)


context = fluid.data("context", [None, 4])
first_ids = fluid.data("ids", [None, 1], "int64", 2)
first_scores = fluid.data("scores", [None, 1], "float32", 2)
pull = L.assign(np.eye(WORDS, dtype="float32")[END] * 0.8)
results = [*decode(True), *decode(False)]
step = L.lod_reset(L.softmax(context), first_ids)
results += L.beam_search(first_ids, first_scores, None, step, 2, END, 0, False, None, True)

lod, place = [[1] * 5] * 2, fluid.CPUPlace()
feed = {
    "context": np.random.RandomState(0).randn(5, 4).astype("float32") * 4,
    "ids": fluid.create_lod_tensor(np.array([[0], [2], [3], [0], [5]]), lod, place),
    "scores": fluid.create_lod_tensor(np.zeros([5, 1], "float32"), lod, place),
}
executor = start()
digest(*executor.run(feed=feed, fetch_list=results, return_numpy=False))
with tempfile.TemporaryDirectory() as folder:
    fluid.io.save_inference_model(folder, list(feed), results[:2], executor)
    program, _, fetches = fluid.io.load_inference_model(folder, executor)
digest(*executor.run(program, feed, fetches, return_numpy=False))
