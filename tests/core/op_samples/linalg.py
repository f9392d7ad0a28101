import numpy as np
import scipy.linalg
from sampling import Given, Sample, Values, positive

from sampan.core import linalg
from sampan.core.dtypes import as_dtype

REALS = ("float32", "float64")
# For rows with a gradient that cancels to rounding noise, on which kernels cannot agree.
DOUBLES = ("float64", "complex128")
LAPACK = (*REALS, "complex64", "complex128")
TALL, WIDE, RIGHT = Values(2, 5, 3), Values(2, 3, 5), Values(2, 4, 2)


def adjoint(x):
    return x.conj().swapaxes(-1, -2)


class Dominant(Values):
    """Square matrices that are far from singular."""

    def draw(self, rng, dtype):
        return super().draw(rng, dtype) + 6 * np.eye(self.shape[-1])


SQUARE = Dominant(2, 4, 4)


def real(dtype):
    return as_dtype(dtype).real.label


def row(function, args, reference, **settings):
    return Sample(function, args, reference, **{"dtypes": LAPACK, "slack": 10, **settings})


def gram(x):
    return x @ adjoint(x)


def both(use, ours, theirs, args, **settings):
    """A row for factors that are only defined up to phases, which ``use`` must not depend on."""

    def function(*arguments):
        return use(*ours(*arguments))

    function.__name__ = ours.__name__
    return row(function, args, lambda *arguments: use(*theirs(*arguments)), **settings)


def reflected(x, tau, columns):
    q = np.eye(len(x))
    for v, t in zip((np.tril(x, -1) + np.eye(*x.shape)).T, tau, strict=True):
        q = q @ (np.eye(len(x)) - t * np.outer(v, v.conj()))
    return q[:, :columns]


def lu_solved(x, b, trans):
    return linalg.lu_solve(b, *linalg.lu(x), trans)


def low_rank(function):
    def restored(a, b):
        u, s, v = function(a @ b, 2)
        return u * s @ v.t()

    return restored


SAMPLES = [
    row(linalg.solve, [SQUARE, RIGHT], np.linalg.solve),
    row(linalg.solve, [SQUARE, Values(4)], lambda x, y: np.linalg.inv(x) @ y),
    row(
        linalg.triangular_solve,
        [SQUARE, RIGHT, False, True],
        lambda x, y, *_: np.linalg.solve(np.tril(x).swapaxes(-1, -2), y),
    ),
    row(
        linalg.triangular_solve,
        [Dominant(3, 3), Values(2, 3, 83), False, False, True],
        lambda x, y, *_: np.linalg.solve(np.tril(x, -1) + np.eye(3), y),
    ),
    row(
        linalg.triangular_solve,
        [Dominant(2, 1, 11, 11), Values(3, 11, 1)],
        lambda x, y: np.linalg.solve(np.triu(x), y[None]),
    ),
    row(linalg.cholesky_solve, [RIGHT, SQUARE], lambda y, x: np.linalg.solve(gram(np.tril(x)), y)),
    row(
        linalg.cholesky_inverse,
        [SQUARE, True],
        lambda x, _: np.linalg.inv(gram(adjoint(np.triu(x)))),
    ),
    row(linalg.inv, [SQUARE], np.linalg.inv),
    row(linalg.det, [Values(2, 3, 3)], np.linalg.det),
    row(linalg.slogdet, [Values(2, 3, 3)], lambda x: np.stack(np.linalg.slogdet(x))),
    row(lambda x: linalg.cholesky(gram(x)), [SQUARE], lambda x: np.linalg.cholesky(gram(x))),
    *(row(linalg.qr, [x], np.linalg.qr) for x in (TALL, WIDE)),
    row(
        linalg.householder_product,
        [Values(4, 3), Values(3)],
        lambda x, t: reflected(x, t, 3),
        sized=(0, 1),
    ),
    row(
        linalg.ormqr,
        [Values(4, 3), Values(3), Values(4, 2)],
        lambda x, t, y: reflected(x, t, 4) @ y,
        sized=(0, 1),
    ),
    *(
        row(lambda x: linalg.lu_unpack(*linalg.lu(x)), [x], scipy.linalg.lu, dtypes=REALS)
        for x in (TALL, WIDE)
    ),
    row(lu_solved, [Values(2, 4, 4), RIGHT, "N"], lambda x, b, _: np.linalg.solve(x, b)),
    row(lu_solved, [Values(2, 4, 4), RIGHT, "C"], lambda x, b, _: np.linalg.solve(adjoint(x), b)),
    both(
        lambda w, v: w[..., None] * abs(v),
        lambda x: linalg.eigh(gram(x)),
        lambda x: np.linalg.eigh(gram(x)),
        [WIDE],
        returns=real,
    ),
    row(
        linalg.eigvalsh,
        [Values(2, 4, 4), "U"],
        np.linalg.eigvalsh,
        returns=real,
        differentiable=False,
    ),
    both(
        lambda w, v: (abs(w)[..., None, :] * abs(v)).sum(-1),
        linalg.eig,
        np.linalg.eig,
        [Values(2, 3, 3)],
        returns=real,
    ),
    row(
        lambda x: abs(linalg.eigvals(x)).sum(),
        [SQUARE],
        lambda x: abs(np.linalg.eigvals(x)).sum(),
        returns=real,
        differentiable=False,
    ),
    *(
        both(
            lambda u, s, vh: (u * s[..., None, :] ** 2) @ vh + u[..., :1] @ vh[..., :1, :],
            linalg.svd,
            np.linalg.svd,
            [x, False],
        )
        for x in (TALL, WIDE)
    ),
    row(linalg.svdvals, [TALL], lambda x: np.linalg.svd(x, compute_uv=False), returns=real),
    row(
        linalg.matrix_rank,
        [Given([[1, 2], [2, 4], [3, 6]])],
        np.linalg.matrix_rank,
        returns="int64",
        sized=(0,),
    ),
    *(row(linalg.pinv, [x], np.linalg.pinv) for x in (TALL, WIDE)),
    row(
        linalg.lstsq,
        [Values(5, 3), Values(5, 2), None, "gelsd"],
        lambda x, y, *_: np.linalg.lstsq(x, y, rcond=None),
        returns=[None, real, "int32", real],
        differentiable=False,
        sized=(0,),
        dtypes=DOUBLES,
    ),
    *(row(linalg.cond, [SQUARE, p], np.linalg.cond, returns=real) for p in (None, 1)),
    *(row(linalg.matrix_power, [SQUARE, n], np.linalg.matrix_power) for n in (-2, 0, 5)),
    row(linalg.matrix_exp, [Values(2, 3, 3)], scipy.linalg.expm),
    row(
        linalg.multi_dot,
        [[Values(3), Values(3, 9), Values(9, 2), Values(2, 4)]],
        np.linalg.multi_dot,
    ),
    row(linalg.matrix_norm, [TALL, 1], lambda x, p: np.linalg.norm(x, p, (-2, -1)), returns=real),
    row(
        linalg.vector_norm,
        [TALL, 3, (0, 2)],
        lambda x, p, a: (abs(x) ** p).sum(a) ** (1 / p),
        returns=real,
    ),
    row(
        linalg.cov,
        [Values(3, 6), True, True, None, positive(6)],
        lambda x, *rest: np.cov(x, aweights=rest[-1]),
        dtypes=DOUBLES[:1],
    ),
    row(linalg.corrcoef, [Values(3, 6)], np.corrcoef, dtypes=DOUBLES),
    row(
        low_rank(linalg.svd_lowrank),
        [Values(6, 2), Values(2, 5)],
        np.matmul,
        dtypes=DOUBLES[:1],
        differentiable=False,
        sized=(0,),
    ),
    row(
        low_rank(linalg.pca_lowrank),
        [Values(6, 2), Values(2, 5)],
        lambda a, b: (a - a.mean(0)) @ b,
        dtypes=DOUBLES[:1],
        differentiable=False,
        sized=(0,),
    ),
]
