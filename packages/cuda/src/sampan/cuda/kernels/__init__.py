"""The kernels, which register when they are imported. Each has its op's name and parameters."""

from sampan.cuda.kernels import (  # noqa: F401
    attention,
    conv,
    creation,
    indexing,
    matmul,
    movement,
    norm,
    optimizer,
    pool,
    reduction,
    rnn,
    softmax,
)
