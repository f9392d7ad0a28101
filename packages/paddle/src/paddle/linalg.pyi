# Generated from the definitions by `nox -s stubs`. Do not edit.

from sampan.core.tensor import Tensor
import builtins

TYPE_CHECKING: bool
from sampan.core.linalg.decomposition import cholesky as cholesky
from sampan.core.linalg.solve import cholesky_inverse as cholesky_inverse
from sampan.core.linalg.solve import cholesky_solve as cholesky_solve
from sampan.core.linalg.eigen import cond as cond
from sampan.core.linalg.statistics import corrcoef as corrcoef
from sampan.core.linalg.statistics import cov as cov
from sampan.core.ops.matmul import cross as cross
def det(x: Tensor, name: str | None = None) -> Tensor: 'Return the determinants.'
def diagonal(x: Tensor, offset: int = 0, axis1: int = 0, axis2: int = 1, name: str | None = None) -> Tensor: 'Return a view of the diagonals of the planes of two axes, along a new last axis.'
from sampan.core.linalg.eigen import eig as eig
from sampan.core.linalg.eigen import eigh as eigh
from sampan.core.linalg.eigen import eigvals as eigvals
from sampan.core.linalg.eigen import eigvalsh as eigvalsh
from sampan.core.linalg.decomposition import householder_product as householder_product
def inv(x: Tensor, name: str | None = None) -> Tensor: 'Return the inverses. A singular matrix raises ValueError.'
def inverse(x: Tensor, name: str | None = None) -> Tensor: 'Return the inverses. A singular matrix raises ValueError.'
from sampan.core.linalg.eigen import lstsq as lstsq
from sampan.core.linalg.decomposition import lu as lu
from sampan.core.linalg.decomposition import lu_solve as lu_solve
from sampan.core.linalg.decomposition import lu_unpack as lu_unpack
def matmul(x: Tensor, y: Tensor, transpose_x: bool = False, transpose_y: bool = False, name: str | None = None) -> Tensor: 'Multiply the matrices in the last two axes of ``x`` and ``y``, broadcasting the others.'
def matrix_exp(x: Tensor, name: str | None = None) -> Tensor: 'Return the exponentials of the matrices.'
from sampan.core.linalg.functions import matrix_norm as matrix_norm
from sampan.core.linalg.functions import matrix_power as matrix_power
from sampan.core.linalg.eigen import matrix_rank as matrix_rank
from paddle._synonyms import matrix_transpose as matrix_transpose
from sampan.core.linalg.functions import multi_dot as multi_dot
from sampan.core.ops.norms import norm as norm
from sampan.core.linalg.decomposition import ormqr as ormqr
from sampan.core.linalg.statistics import pca_lowrank as pca_lowrank
from sampan.core.linalg.eigen import pinv as pinv
from sampan.core.linalg.decomposition import qr as qr
def slogdet(x: Tensor, name: str | None = None) -> Tensor: 'Return the signs of the determinants, stacked on the logarithms of their magnitudes.'
from sampan.core.linalg.solve import solve as solve
from sampan.core.linalg.eigen import svd as svd
from sampan.core.linalg.statistics import svd_lowrank as svd_lowrank
from sampan.core.linalg.eigen import svdvals as svdvals
from sampan.core.linalg.solve import triangular_solve as triangular_solve
from sampan.core.ops.matmul import vecdot as vecdot
from sampan.core.linalg.functions import vector_norm as vector_norm
