"""The mean average precision of noisy copies of the true boxes, by batch and in total."""

import numpy as np
from _common import start

from paddle import fluid

rng = np.random.RandomState(0)
found, box = (fluid.data(name, [None, n], lod_level=1) for name, n in [("found", 6), ("box", 4)])
label, hard = (fluid.data(name, [None, 1], "int32", 1) for name in ("label", "hard"))
metrics = [
    fluid.metrics.DetectionMAP(found, label, box, class_num=5),
    fluid.metrics.DetectionMAP(found, label, box, hard, 5, 0, 0.3, False, "11point"),
    fluid.metrics.DetectionMAP(found, label, box, hard, 5, -1, 0.6, False),
]
executor = start()
for step in range(12):
    corners = rng.uniform(0, 0.6, (6, 2))
    boxes = np.hstack([corners, corners + rng.uniform(0.2, 0.4, (6, 2))]).astype("float32")
    labels, picks = rng.randint(1, 5, (6, 1)).astype("int32"), np.sort(rng.randint(0, 6, 9))
    guesses = np.where(rng.rand(9, 1) < 0.8, labels[picks], 1)
    rows = np.hstack([guesses, rng.rand(9, 1), boxes[picks] + rng.normal(0, 0.04, (9, 4))])
    columns = {"box": boxes, "label": labels, "hard": (rng.rand(6, 1) < 0.3).astype("int32")}
    feed = {k: fluid.create_lod_tensor(v, [[2, 4]], fluid.CPUPlace()) for k, v in columns.items()}
    counts = [[int((picks < 2).sum()), int((picks >= 2).sum())]]
    feed["found"] = fluid.create_lod_tensor(rows.astype("float32"), counts, fluid.CPUPlace())
    if step == 8:
        metrics[0].reset(executor)
    wanted = [x for metric in metrics for x in metric.get_map_var()]
    # A batch counts even if nothing is fetched.
    if step == 3:
        executor.run(feed=feed)
    else:
        print(*(f"{x[0]:.5f}" for x in executor.run(feed=feed, fetch_list=wanted)))
