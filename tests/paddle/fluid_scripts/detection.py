"""An SSD head and a YOLOv3 head, trained together and decoded."""

import numpy as np
from _common import STEPS, digest, start

from paddle import fluid

layers, place = fluid.layers, fluid.CPUPlace()
image = layers.data("image", [3, 32, 32])
boxes = layers.data("boxes", [4], lod_level=1)
labels = layers.data("labels", [1], dtype="int32", lod_level=1)
maps = [layers.conv2d(image, 4, 4, stride=4, act="tanh")]
for _ in range(2):
    maps.append(layers.conv2d(maps[-1], 4, 2, stride=2, act="tanh"))
heads = layers.multi_box_head(maps, image, 32, 3, [[2.0], [2.0, 3.0], [2.0]], 20, 70, clip=True)
ssd = layers.reduce_sum(layers.ssd_loss(*heads[:2], boxes, labels, *heads[2:]))
found = layers.detection_output(*heads, nms_top_k=20, keep_top_k=7, score_threshold=0.3)

centred = layers.data("centred", [3, 4])
classes = layers.data("classes", [3], dtype="int32")
anchors, head = [4, 6, 10, 8, 16, 20], layers.conv2d(maps[1], 16, 1)
yolo = layers.reduce_mean(layers.yolov3_loss(head, centred, classes, anchors, [1, 2], 3, 0.3, 8))
sizes = layers.assign(np.int32([[40, 50], [30, 20]]))
pixels, scores = layers.yolo_box(head, sizes, anchors[2:], 3, 0.3, 8)
kept = layers.multiclass_nms(
    pixels, layers.transpose(scores, [0, 2, 1]), 0.1, 10, 9, 0.7, False, 0.9, -1
)
clipped = layers.box_clip(boxes * 60, layers.assign(np.float32([[40, 50, 1], [30, 45, 1.5]])))
coded = layers.box_coder(heads[2], heads[3], boxes)
fluid.optimizer.SGD(0.002).minimize(ssd + yolo)

executor, rng = start(), np.random.RandomState(0)
for _ in range(STEPS):
    corner, sides = rng.uniform(0, 0.4, (5, 2)), rng.uniform(0.1, 0.6, (5, 2))
    corners = np.hstack([corner, corner + sides]).astype("float32")
    rows = np.vstack([np.hstack([corner + sides / 2, sides]), np.zeros((1, 4))])
    feed = {
        "image": rng.randn(2, 3, 32, 32).astype("float32"),
        "boxes": fluid.create_lod_tensor(corners, [[3, 2]], place),
        "labels": fluid.create_lod_tensor(rng.randint(1, 3, (5, 1), "int32"), [[3, 2]], place),
        "centred": rows.reshape(2, 3, 4).astype("float32"),
        "classes": rng.randint(0, 3, (2, 3), "int32"),
    }
    digest(*executor.run(feed=feed, fetch_list=[ssd, yolo]))
    if _ == 0:
        results = [found, pixels, scores, kept, clipped, coded]
        digest(*executor.run(feed=feed, fetch_list=results, return_numpy=False))
