import numpy as np
from sampling import Given, Sample, Values, indices, positive

from sampan.core.ops.fused import optimizer
from sampan.core.ops.fused.elementwise import overwrite_chain
from sampan.core.ops.selected_rows import sparse_sgd_update

DTYPES = ("float32", "float64")
SHAPES = [[(3, 37), (), (5,)], [(131, 257), (8, 2)], [(2, 0), (7,)]]


def each(shapes, make=Values):
    return [make(*shape) for shape in shapes]


def in_place(update, *written):
    """Return a function that runs ``update`` and returns the lists at the positions ``written``."""

    def run(*args):
        update(*args)
        return [tensor for position in written for tensor in args[position]]

    run.__name__ = update.name
    return run


def sgd(params, grads, rate, l2):
    return [p - np.sum(rate) * (g + l2 * p) for p, g in zip(params, grads, strict=True)]


def momentum(params, grads, velocities, rate, l2, mu, nesterov):
    grads = [g + l2 * p for p, g in zip(params, grads, strict=True)]
    velocities = [mu * v + g for v, g in zip(velocities, grads, strict=True)]
    moves = [g + mu * v if nesterov else v for v, g in zip(velocities, grads, strict=True)]
    return sgd(params, moves, rate, 0) + velocities


def adam(params, grads, means, squares, first, second, peaks, *coefficients):
    rate, l2, decay, b1, b2, eps, ams, hat = coefficients
    rows = []
    for i, p in enumerate(params):
        g = grads[i] + l2 * p
        m, v = means[i] + (1 - b1) * (g - means[i]), squares[i] + (1 - b2) * (g**2 - squares[i])
        top = np.maximum(peaks[i], v) if ams else v
        bias = np.sqrt(1 - second[i].item())
        move = m / (1 - first[i].item()) / (np.sqrt(top) / bias + (eps / bias if hat else eps))
        rows.append([p - rate * (decay * p + move), m, v, first[i] * b1, second[i] * b2, top])
    return [row[column] for column in range(6 if ams else 5) for row in rows]


def update_rows(shapes, variant):
    l2, rate = 0.25 * variant, Given(0.125)
    powers = [[Values(1, low=0.1, high=0.9) for _ in shapes] for _ in range(2)]
    moments = [each(shapes), each(shapes, positive), *powers, each(shapes, positive) * variant]
    rows = [
        (optimizer.overwrite_all, [0], lambda _, values: values, []),
        (optimizer.sgd_update, [0], sgd, [Given([0.125]), l2]),
        (optimizer.momentum_update, [0, 2], momentum, [each(shapes), rate, l2, 0.75, variant]),
        (
            optimizer.adam_update,
            [0, 2, 3, 4, 5, 6],
            adam,
            [*moments, rate, l2, 2 * l2, 0.75, Given(0.875), 0.01, variant, variant],
        ),
    ]
    for update, written, reference, rest in rows:
        args = [each(shapes), each(shapes), *rest]
        yield Sample(
            in_place(update, *written), args, reference, dtypes=DTYPES, differentiable=False
        )


def joint_norm(tensors):
    return np.linalg.norm(np.concatenate([[], *(tensor.ravel() for tensor in tensors)]))


def stepped(table, ids, values, rate):
    table = table.clone()
    sparse_sgd_update(table, ids, values, rate)
    return table


def expected_stepped(table, ids, values, rate):
    np.subtract.at(table, ids, rate * values)
    return table


def exchanged(x, y, is_view):
    x, y = x.clone(), y.clone()
    overwrite_chain(
        [x, y], [x, y, x[:1] if is_view else x], "add multiply", (0, 0, 1, -1, 1, 2, 1, -1), (0, 1)
    )
    return [x, y]


SAMPLES = [
    *(
        Sample(
            stepped,
            [Values(height, width), indices(count, below=height), Values(count, width), Values()],
            expected_stepped,
            dtypes=DTYPES,
            differentiable=False,
            slack=4,
        )
        for height, width, count in [(5, 1, 7), (3000, 19, 4000)]
    ),
    *(
        row
        for shapes in SHAPES
        for variant in (False, True)
        for row in update_rows(shapes, variant)
    ),
    *(
        Sample(
            optimizer.joint_norm,
            [tensors],
            joint_norm,
            returns=lambda dtype: "float64" if dtype == "float64" else "float32",
            differentiable=False,
        )
        for tensors in [*map(each, SHAPES), [Values(301, 257)]]
    ),
    Sample(
        optimizer.scale_all,
        [[Values(3, 7), Values()], Values(dtype="float32", differentiable=False)],
        lambda tensors, factor: [x * factor for x in tensors],
    ),
    Sample(
        optimizer.joint_norm,
        [[Given([3e30, 4e30])]],
        joint_norm,
        dtypes=DTYPES,
        differentiable=False,
    ),
    *(
        Sample(
            exchanged,
            [Values(*shape), Values(*shape), is_view],
            lambda x, y, is_view: [x + y, (x[:1] if is_view else x) * y],
            differentiable=False,
        )
        for shape in [(3, 5), (131, 131)]
        for is_view in (False, True)
    ),
]
