"""Mask R-CNN's, a cascade's and RetinaNet's heads on one feature map, trained and decoded."""

import numpy as np
from _common import digest, start

from paddle import fluid

layers, place = fluid.layers, fluid.CPUPlace()
image, info = fluid.data("image", [None, 3, None, None]), fluid.data("info", [None, 3])
boxes = fluid.data("boxes", [None, 4], lod_level=1)
classes, crowd = (fluid.data(name, [None, 1], "int32", 1) for name in ("classes", "crowd"))
points = fluid.data("points", [None, 2], lod_level=3)


def by_anchor(x, width):
    return layers.reshape(layers.transpose(x, [0, 2, 3, 1]), [0, -1, width])


features = layers.conv2d(image, 8, 8, stride=8, act="tanh")
grid, spread = layers.anchor_generator(features, [16, 30], [0.5, 1], [1.0] * 4, [8.0, 8.0])
anchors, variances = layers.reshape(grid, [-1, 4]), layers.reshape(spread, [-1, 4])
logits, deltas = layers.conv2d(features, 4, 1), layers.conv2d(features, 16, 1)
proposed = [
    layers.generate_proposals(layers.sigmoid(x), deltas, info, grid, spread, 60, 20, 0.6, 6.0)
    for x in (logits, logits * -0.7)
]
rois = layers.collect_fpn_proposals(*map(list, zip(*proposed)), 2, 3, 60)  # noqa: B905
levels, restore = layers.distribute_fpn_proposals(rois, 2, 3, 3, 20)
parts = [layers.roi_align(features, each, 2, 2, 1 / 8, 2) for each in levels]
pooled = layers.lod_reset(layers.gather(layers.concat(parts), restore), rois)
chances, moves = layers.fc(pooled, 3, act="softmax"), layers.fc(pooled, 12)
weights = layers.assign(np.float32([0.1, 0.1, 0.2, 0.2]))
decoded, best = layers.box_decoder_and_assign(rois, weights, moves, chances, 0.1)
clipped = layers.box_clip(layers.lod_reset(layers.reshape(decoded, [-1, 3, 4]), rois), info)
dense = by_anchor(layers.conv2d(features, 8, 1), 2)
shifts, dense_chances = by_anchor(deltas, 4), layers.sigmoid(dense)
corners = layers.box_coder(anchors, [1.0] * 4, shifts, "decode_center_size", False)
predictions = [
    layers.multiclass_nms(clipped, chances, 0.2, -1, 12, 0.5, False),
    layers.retinanet_detection_output(
        [shifts, -1 * shifts],
        [dense_chances, dense_chances / 1.01],
        [anchors] * 2,
        info,
        0.6,
        30,
        15,
    ),
    layers.matrix_nms(corners, layers.transpose(dense_chances, [0, 2, 1]), 0.5, 0.3, 20, 9),
    *(rois, *levels, restore, best, grid, layers.polygon_box_transform(features)),
    *layers.density_prior_box(features, image, [2, 3], [8.0, 12.0], [1.0, 2.0]),
    layers.roi_pool(features, rois, 2, 2, 1 / 8),
    layers.psroi_pool(features, rois, 2, 1 / 8, 2, 2),
]

truth = crowd, info
rpn = layers.rpn_target_assign(
    shifts, by_anchor(logits, 1), anchors, variances, boxes, *truth, 24, 2.0, 0.25, 0.5, 0.4, False
)
retina = layers.retinanet_target_assign(
    shifts, dense, anchors, variances, boxes, classes, *truth, 2
)
options = {"class_nums": 3, "use_random": False, "fg_thresh": 0.3, "bg_thresh_hi": 0.3}
sampled = layers.generate_proposal_labels(rois, classes, crowd, boxes, info, 16, 0.5, **options)
later = layers.generate_proposal_labels(
    sampled[0], classes, crowd, boxes, info, is_cls_agnostic=True, is_cascade_rcnn=True, **options
)
masks = layers.generate_mask_labels(info, classes, crowd, points, *sampled[:2], 3, 7)
matches, _ = layers.bipartite_match(layers.iou_similarity(boxes, anchors))
assigned = layers.target_assign(
    layers.lod_reset(layers.unsqueeze(classes, [1]), boxes), matches, classes, 7
)
head = layers.fc(layers.roi_align(features, sampled[0], 2, 2, 1 / 8), 12)
losses = [
    layers.sigmoid_cross_entropy_with_logits(rpn[0], layers.cast(rpn[2], "float32")),
    layers.smooth_l1(rpn[1], rpn[3], rpn[4], rpn[4]),
    layers.sigmoid_focal_loss(retina[0], retina[2], layers.reduce_sum(retina[5])),
    layers.smooth_l1(head, *sampled[2:]),
    layers.square(predictions[-1]),
]
losses = [layers.reduce_mean(each) for each in losses]
fluid.optimizer.SGD(0.05).minimize(layers.sums(losses))


def divided(values, dtype, *lengths):
    return fluid.create_lod_tensor(np.asarray(values, dtype), [[3, 2], *lengths], place)


executor, rng = start(), np.random.RandomState(1)
for _ in range(3):
    low, sides = rng.uniform(0, 20, (5, 2)), rng.uniform(8, 26, (5, 2))
    outlines = [rng.rand(10, 2) * sides[at] + low[at] for at in range(5)]
    feed = {
        "image": rng.randn(2, 3, 48, 56).astype("float32") / 2,
        "info": np.float32([[48, 56, 1], [44, 50, 1.1]]),
        "boxes": divided(np.hstack([low, low + sides]), "float32"),
        "classes": divided(rng.randint(1, 3, (5, 1)), "int32"),
        "crowd": divided([[0], [1], [0], [0], [0]], "int32"),
        "points": divided(np.vstack(outlines), "float32", [2, 1, 1, 1, 1], [6, 4, 10, 10, 10, 10]),
    }
    results = [*losses, *predictions, *sampled, *later, *masks, *assigned]
    digest(*executor.run(feed=feed, fetch_list=results, return_numpy=False))
    digest(*executor.run(feed=feed, fetch_list=[*rpn, *retina], return_numpy=False))
