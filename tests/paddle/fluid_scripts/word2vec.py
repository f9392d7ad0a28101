"""An n-gram model whose four inputs share one table."""

import numpy as np
from _common import STEPS, report, start

from paddle import fluid

WORDS = 30

words = [fluid.layers.data(name=f"word{i}", shape=[1], dtype="int64") for i in range(5)]
embedded = [
    fluid.layers.embedding(word, size=[WORDS, 8], is_sparse=True, param_attr="shared_w")
    for word in words[:4]
]
hidden = fluid.layers.fc(fluid.layers.concat(embedded, axis=1), size=16, act="sigmoid")
prediction = fluid.layers.fc(hidden, size=WORDS, act="softmax")
loss = fluid.layers.mean(fluid.layers.cross_entropy(prediction, words[4]))
fluid.optimizer.Adagrad(learning_rate=0.1).minimize(loss)

executor = start()
feeder = fluid.DataFeeder([word.name for word in words], fluid.CPUPlace())
rng = np.random.RandomState(0)
for _ in range(STEPS):
    batch = [[(first + i) % WORDS for i in range(5)] for first in rng.randint(0, WORDS, 32)]
    report(*executor.run(feed=feeder.feed(batch), fetch_list=[loss]))
