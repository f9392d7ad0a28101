"""contrib's stacks of cells and the basic decoder, fed by a py_reader."""

import numpy as np
from _common import digest, start

from paddle import fluid
from paddle.fluid import layers as L
from paddle.fluid.contrib.layers import BasicGRUUnit, BasicLSTMUnit, basic_gru, basic_lstm

reader = L.py_reader(2, [[-1, 4, 3], [-1], [4, -1, 5]], ["float32", "int64", "float32"])
x, lengths, first = L.read_file(reader)
named = {"param_attr": fluid.ParamAttr("w"), "bias_attr": fluid.ParamAttr("b")}
results = [
    *basic_lstm(x, first, first, 5, 2, lengths, bidirectional=True, **named),
    *basic_gru(x, first, 5, 2, lengths, bidirectional=True),
    *basic_lstm(x, None, None, 5, batch_first=False),
    BasicGRUUnit("gru", 5)(x[:, 0], first[0]),
    *BasicLSTMUnit("lstm", 5)(x[:, 0], first[0], first[1]),
]


def embed(ids):
    return fluid.embedding(ids, [5, 3], param_attr="table")


for helper in (L.TrainingHelper(x, lengths), L.GreedyEmbeddingHelper(embed, lengths, 1)):
    outputs, _ = L.dynamic_decode(L.BasicDecoder(L.GRUCell(5), helper), first[0], 3)
    results += outputs

rng = np.random.RandomState(0)
batch = rng.randn(2, 4, 3).astype("f"), np.int64([4, 2]), rng.randn(4, 2, 5).astype("f")
reader.decorate_tensor_provider(lambda: iter([batch]))
executor = start()
reader.start()
digest(*executor.run(fetch_list=results))
