# Generated from the definitions by `nox -s stubs`. Do not edit.

from collections.abc import Iterator
from collections.abc import Sequence
from numpy.typing import NDArray
from sampan.core.arguments import IntLike
from sampan.core.arguments import IntsLike
from sampan.core.dtypes import DType
from sampan.core.dtypes import DTypeLike
from sampan.core.places import PlaceLike
from sampan.core.random import Generator as _Generator
from sampan.core.tensor import Tensor as _Tensor
from typing import Any
import builtins

def BFloat16Tensor(*data: Any) -> _Tensor: ...
def BoolTensor(*data: Any) -> _Tensor: ...
def ByteTensor(*data: Any) -> _Tensor: ...
from sampan.core.places import CPUPlace as CPUPlace
from sampan.core.places import CUDAPinnedPlace as CUDAPinnedPlace
from sampan.core.places import CUDAPlace as CUDAPlace
def CharTensor(*data: Any) -> _Tensor: ...
from sampan.distributed._data_parallel import DataParallel as DataParallel
def DoubleTensor(*data: Any) -> _Tensor: ...
from sampan.cuda.runtime import Event as Event
def FloatTensor(*data: Any) -> _Tensor: ...
from sampan.core.random import Generator as Generator
def HalfTensor(*data: Any) -> _Tensor: ...
def IntTensor(*data: Any) -> _Tensor: ...
from paddle.pir_utils import IrGuard as IrGuard
from paddle.framework import LazyGuard as LazyGuard
def LongTensor(*data: Any) -> _Tensor: ...
from paddle._buffers import MmapStorage as MmapStorage
from paddle.hapi import Model as Model
from sampan.nn.parameters import ParamAttr as ParamAttr
def ShortTensor(*data: Any) -> _Tensor: ...
from sampan.core.shape import Size as Size
from sampan.cuda.runtime import Stream as Stream
TYPE_CHECKING: builtins.bool
from sampan.core.tensor import Tensor as Tensor
__version__: str
def abs(x: _Tensor, name: str | None = None) -> _Tensor: 'Return the magnitude of ``x``.'
def abs_(x: _Tensor, name: str | None = None) -> _Tensor: 'Do `abs` in place, and return the edited tensor.'
def acos(x: _Tensor | builtins.complex | NDArray[Any], name: str | None = None) -> _Tensor: 'Return the inverse cosine of ``x``.'
def acos_(x: _Tensor | builtins.complex | NDArray[Any], name: str | None = None) -> _Tensor: 'Do `acos` in place, and return the edited tensor.'
def acosh(x: _Tensor | builtins.complex | NDArray[Any], name: str | None = None) -> _Tensor: 'Return the inverse hyperbolic cosine of ``x``.'
def acosh_(x: _Tensor | builtins.complex | NDArray[Any], name: str | None = None) -> _Tensor: 'Do `acosh` in place, and return the edited tensor.'
from sampan.nn.functional.pooling import adaptive_avg_pool1d as adaptive_avg_pool1d
def add(x: _Tensor | builtins.complex | NDArray[Any], y: _Tensor | builtins.complex | NDArray[Any], name: str | None = None) -> _Tensor: 'Return ``x + y``.'
def add_(x: _Tensor | builtins.complex | NDArray[Any], y: _Tensor | builtins.complex | NDArray[Any], name: str | None = None) -> _Tensor: 'Do `add` in place, and return the edited tensor.'
from sampan.core.ops.binary import add_n as add_n
from sampan.core.ops.matmul import addmm as addmm
def addmm_(input: _Tensor, x: _Tensor, y: _Tensor, beta: builtins.float = ..., alpha: builtins.float = ..., name: str | None = None) -> _Tensor: 'Do `addmm` in place, and return the edited tensor.'
from sampan.core.ops.reduction import all as all
def allclose(x: _Tensor | builtins.complex | NDArray[Any], y: _Tensor | builtins.complex | NDArray[Any], rtol: builtins.float = ..., atol: builtins.float = ..., equal_nan: builtins.bool = False, name: str | None = None) -> _Tensor: 'Return whether `isclose` holds everywhere.'
def amax(x: _Tensor, axis: IntsLike | None = None, keepdim: builtins.bool = False, name: str | None = None) -> _Tensor: 'Return the largest element, or NaN if there is one. Ties share the gradient equally.'
def amin(x: _Tensor, axis: IntsLike | None = None, keepdim: builtins.bool = False, name: str | None = None) -> _Tensor: 'Return the smallest element, or NaN if there is one. Ties share the gradient equally.'
from paddle import amp as amp
def angle(x: _Tensor | builtins.complex | NDArray[Any], name: str | None = None) -> _Tensor: 'Return the angle of ``x`` from the positive real axis, in radians.'
from sampan.core.ops.reduction import any as any
from sampan.core.ops.creation import arange as arange
from sampan.core.ops.search import argmax as argmax
from sampan.core.ops.search import argmin as argmin
from sampan.core.ops.search import argsort as argsort
from paddle._synonyms import argwhere as argwhere
from sampan.core.ops.complex import as_complex as as_complex
from sampan.core.ops.complex import as_real as as_real
from sampan.core.ops.strided import as_strided as as_strided
from paddle._synonyms import as_tensor as as_tensor
from paddle._synonyms import asarray as asarray
def asin(x: _Tensor | builtins.complex | NDArray[Any], name: str | None = None) -> _Tensor: 'Return the inverse sine of ``x``.'
def asin_(x: _Tensor | builtins.complex | NDArray[Any], name: str | None = None) -> _Tensor: 'Do `asin` in place, and return the edited tensor.'
def asinh(x: _Tensor | builtins.complex | NDArray[Any], name: str | None = None) -> _Tensor: 'Return the inverse hyperbolic sine of ``x``.'
def asinh_(x: _Tensor | builtins.complex | NDArray[Any], name: str | None = None) -> _Tensor: 'Do `asinh` in place, and return the edited tensor.'
from sampan.core.ops.fill import assign as assign
from paddle._files import async_save as async_save
def atan(x: _Tensor | builtins.complex | NDArray[Any], name: str | None = None) -> _Tensor: 'Return the inverse tangent of ``x``.'
def atan2(x: _Tensor | builtins.complex | NDArray[Any], y: _Tensor | builtins.complex | NDArray[Any], name: str | None = None) -> _Tensor: 'Return the inverse tangent of ``x / y``, in the quadrant that their signs give.'
def atan_(x: _Tensor | builtins.complex | NDArray[Any], name: str | None = None) -> _Tensor: 'Do `atan` in place, and return the edited tensor.'
def atanh(x: _Tensor | builtins.complex | NDArray[Any], name: str | None = None) -> _Tensor: 'Return the inverse hyperbolic tangent of ``x``.'
def atanh_(x: _Tensor | builtins.complex | NDArray[Any], name: str | None = None) -> _Tensor: 'Do `atanh` in place, and return the edited tensor.'
from sampan.core.ops.concat_split import atleast_1d as atleast_1d
from sampan.core.ops.concat_split import atleast_2d as atleast_2d
from sampan.core.ops.concat_split import atleast_3d as atleast_3d
from paddle import audio as audio
from paddle.amp import autocast as autocast
from paddle import autograd as autograd
from sampan.core.ops.matmul import baddbmm as baddbmm
def baddbmm_(input: _Tensor, x: _Tensor, y: _Tensor, beta: builtins.float = ..., alpha: builtins.float = ..., name: str | None = None) -> _Tensor: 'Do `baddbmm` in place, and return the edited tensor.'
from paddle import base as base
from sampan.dataloader.readers import batch as batch
from sampan.core.ops.random import bernoulli as bernoulli
from sampan.core.ops.random import bernoulli_ as bernoulli_
bfloat16: DType
from sampan.core.ops.statistics import bincount as bincount
from sampan.core.ops.random import binomial as binomial
def bitwise_and(x: _Tensor | builtins.complex | NDArray[Any], y: _Tensor | builtins.complex | NDArray[Any], name: str | None = None) -> _Tensor: 'Return ``x & y``.'
def bitwise_and_(x: _Tensor | builtins.complex | NDArray[Any], y: _Tensor | builtins.complex | NDArray[Any], name: str | None = None) -> _Tensor: 'Do `bitwise_and` in place, and return the edited tensor.'
def bitwise_invert(x: _Tensor, name: str | None = None) -> _Tensor: 'Return ``~x``.'
def bitwise_invert_(x: _Tensor, name: str | None = None) -> _Tensor: 'Do `bitwise_not` in place, and return the edited tensor.'
def bitwise_left_shift(x: _Tensor | builtins.complex | NDArray[Any], y: _Tensor | builtins.complex | NDArray[Any], is_arithmetic: builtins.bool = True, name: str | None = None) -> _Tensor: 'Return ``x << y``, for which the arithmetic and the logical shift are the same.'
def bitwise_left_shift_(x: _Tensor | builtins.complex | NDArray[Any], y: _Tensor | builtins.complex | NDArray[Any], is_arithmetic: builtins.bool = True, name: str | None = None) -> _Tensor: 'Do `bitwise_left_shift` in place, and return the edited tensor.'
def bitwise_not(x: _Tensor, name: str | None = None) -> _Tensor: 'Return ``~x``.'
def bitwise_not_(x: _Tensor, name: str | None = None) -> _Tensor: 'Do `bitwise_not` in place, and return the edited tensor.'
def bitwise_or(x: _Tensor | builtins.complex | NDArray[Any], y: _Tensor | builtins.complex | NDArray[Any], name: str | None = None) -> _Tensor: 'Return ``x | y``.'
def bitwise_or_(x: _Tensor | builtins.complex | NDArray[Any], y: _Tensor | builtins.complex | NDArray[Any], name: str | None = None) -> _Tensor: 'Do `bitwise_or` in place, and return the edited tensor.'
def bitwise_right_shift(x: _Tensor | builtins.complex | NDArray[Any], y: _Tensor | builtins.complex | NDArray[Any], is_arithmetic: builtins.bool = True, name: str | None = None) -> _Tensor: 'Return ``x >> y``, shifting in the sign if ``is_arithmetic`` and zeros otherwise.'
def bitwise_right_shift_(x: _Tensor | builtins.complex | NDArray[Any], y: _Tensor | builtins.complex | NDArray[Any], is_arithmetic: builtins.bool = True, name: str | None = None) -> _Tensor: 'Do `bitwise_right_shift` in place, and return the edited tensor.'
def bitwise_xor(x: _Tensor | builtins.complex | NDArray[Any], y: _Tensor | builtins.complex | NDArray[Any], name: str | None = None) -> _Tensor: 'Return ``x ^ y``.'
def bitwise_xor_(x: _Tensor | builtins.complex | NDArray[Any], y: _Tensor | builtins.complex | NDArray[Any], name: str | None = None) -> _Tensor: 'Do `bitwise_xor` in place, and return the edited tensor.'
from sampan.core.ops.manipulation import block_diag as block_diag
from sampan.core.ops.matmul import bmm as bmm
bool: DType
from sampan.core.ops.shape import broadcast_shape as broadcast_shape
from paddle._synonyms import broadcast_shapes as broadcast_shapes
def broadcast_tensors(input: Sequence[_Tensor], name: str | None = None) -> Sequence[_Tensor]: 'Return copies of the tensors, broadcast to one shape.'
from sampan.core.ops.shape import broadcast_to as broadcast_to
from sampan.core.ops.search import bucketize as bucketize
from paddle import callbacks as callbacks
from sampan.core.ops.manipulation import cartesian_prod as cartesian_prod
from sampan.core.ops.copy import cast as cast
from paddle._synonyms import cast_ as cast_
def cat(x: Sequence[_Tensor], axis: IntLike = 0, name: str | None = None) -> _Tensor: 'Join tensors along an existing axis. Empty tensors that do not fit are left out.'
from sampan.core.ops.random import cauchy_ as cauchy_
from sampan.core.ops.norms import cdist as cdist
cdouble: DType
def ceil(x: _Tensor, name: str | None = None) -> _Tensor: 'Return the smallest whole number that is at least ``x``.'
def ceil_(x: _Tensor, name: str | None = None) -> _Tensor: 'Do `ceil` in place, and return the edited tensor.'
cfloat: DType
from sampan.core.linalg.decomposition import cholesky as cholesky
from sampan.core.ops.concat_split import chunk as chunk
def clamp(x: _Tensor, min: _Tensor | builtins.float | None = None, max: _Tensor | builtins.float | None = None, name: str | None = None) -> _Tensor: 'Limit ``x`` to ``[min, max]``. NaN stays, and the bounds take no gradient.'
from paddle._files import clear_async_save_task_queue as clear_async_save_task_queue
from sampan.core.ops.binary import clip as clip
def clip_(x: _Tensor, min: _Tensor | builtins.float | None = None, max: _Tensor | builtins.float | None = None, name: str | None = None) -> _Tensor: 'Do `clip` in place, and return the edited tensor.'
def clone(x: _Tensor, name: str | None = None) -> _Tensor: 'Return a contiguous copy of ``x`` that gradients flow through.'
from sampan.core.ops.concat_split import column_stack as column_stack
from sampan.core.ops.manipulation import combinations as combinations
from paddle import common_ops_import as common_ops_import
from paddle import compat as compat
def complex(real: _Tensor | builtins.complex | NDArray[Any], imag: _Tensor | builtins.complex | NDArray[Any], name: str | None = None) -> _Tensor: 'Return ``real + imag * 1j``.'
complex128: DType
complex64: DType
from sampan.core.ops.concat_split import concat as concat
def concatenate(x: Sequence[_Tensor], axis: IntLike = 0, name: str | None = None) -> _Tensor: 'Join tensors along an existing axis. Empty tensors that do not fit are left out.'
def conj(x: _Tensor, name: str | None = None) -> _Tensor: 'Return the complex conjugate of ``x``.'
from sampan.nn.functional.conv import conv1d as conv1d
from sampan.nn.functional.conv import conv2d as conv2d
from sampan.nn.functional.conv import conv3d as conv3d
def copysign(x: _Tensor | builtins.complex | NDArray[Any], y: _Tensor | builtins.complex | NDArray[Any], name: str | None = None) -> _Tensor: 'Return the magnitude of ``x`` with the sign of ``y``.'
def copysign_(x: _Tensor | builtins.complex | NDArray[Any], y: _Tensor | builtins.complex | NDArray[Any], name: str | None = None) -> _Tensor: 'Do `copysign` in place, and return the edited tensor.'
def cos(x: _Tensor | builtins.complex | NDArray[Any], name: str | None = None) -> _Tensor: 'Return the cosine of ``x``.'
def cos_(x: _Tensor | builtins.complex | NDArray[Any], name: str | None = None) -> _Tensor: 'Do `cos` in place, and return the edited tensor.'
def cosh(x: _Tensor | builtins.complex | NDArray[Any], name: str | None = None) -> _Tensor: 'Return the hyperbolic cosine of ``x``.'
def cosh_(x: _Tensor | builtins.complex | NDArray[Any], name: str | None = None) -> _Tensor: 'Do `cosh` in place, and return the edited tensor.'
from sampan.core.ops.reduction import count_nonzero as count_nonzero
from sampan.nn.parameters import create_parameter as create_parameter
from sampan.core.ops.indexing import crop as crop
from sampan.core.ops.matmul import cross as cross
from sampan.core.ops.scan import cummax as cummax
from sampan.core.ops.scan import cummin as cummin
from sampan.core.ops.scan import cumprod as cumprod
def cumprod_(x: _Tensor, dim: IntLike | None = None, dtype: DTypeLike | None = None, name: str | None = None) -> _Tensor: 'Do `cumprod` in place, and return the edited tensor.'
from sampan.core.ops.scan import cumsum as cumsum
def cumsum_(x: _Tensor, axis: IntLike | None = None, dtype: DTypeLike | None = None, name: str | None = None) -> _Tensor: 'Do `cumsum` in place, and return the edited tensor.'
from sampan.core.ops.scan import cumulative_trapezoid as cumulative_trapezoid
from paddle import dataset as dataset
from sampan.core.ops.unary import deg2rad as deg2rad
from paddle import device as device
def device_guard(device: PlaceLike) -> Iterator[None]: 'Send the new tensors of this thread to ``device`` inside the block.'
from sampan.core.ops.creation import diag as diag
from sampan.core.ops.manipulation import diag_embed as diag_embed
from sampan.core.ops.creation import diagflat as diagflat
def diagonal(x: _Tensor, offset: int = 0, axis1: int = 0, axis2: int = 1, name: str | None = None) -> _Tensor: 'Return a view of the diagonals of the planes of two axes, along a new last axis.'
from sampan.core.ops.gather_scatter import diagonal_scatter as diagonal_scatter
from sampan.core.ops.manipulation import diff as diff
from sampan.core.ops.special import digamma as digamma
def digamma_(x: _Tensor, name: str | None = None) -> _Tensor: 'Do `digamma` in place, and return the edited tensor.'
from paddle.framework import disable_signal_handler as disable_signal_handler
from paddle._modes import disable_static as disable_static
from sampan.core.ops.norms import dist as dist
from paddle import distributed as distributed
from paddle import distribution as distribution
from paddle._synonyms import div as div
def div_(x: _Tensor, y: _Tensor | builtins.float, name: str | None = None, *, rounding_mode: str | None = None) -> _Tensor: 'Do `div` in place, and return the edited tensor.'
def divide(x: _Tensor | builtins.complex | NDArray[Any], y: _Tensor | builtins.complex | NDArray[Any], name: str | None = None) -> _Tensor: 'Return ``x / y``, in floating point even for integers.'
def divide_(x: _Tensor | builtins.complex | NDArray[Any], y: _Tensor | builtins.complex | NDArray[Any], name: str | None = None) -> _Tensor: 'Do `divide` in place, and return the edited tensor.'
from sampan.core.ops.matmul import dot as dot
double: DType
from sampan.core.ops.concat_split import dsplit as dsplit
from sampan.core.ops.concat_split import dstack as dstack
dtype = DType
e: builtins.float
from sampan.core.linalg.eigen import eigvalsh as eigvalsh
from sampan.core.ops.einsum import einsum as einsum
from sampan.core.ops.creation import empty as empty
from sampan.core.ops.creation import empty_like as empty_like
from sampan.core.grad_mode import enable_grad as enable_grad
from paddle._modes import enable_static as enable_static
def eq(x: _Tensor | builtins.complex | NDArray[Any], y: _Tensor | builtins.complex | NDArray[Any], name: str | None = None) -> _Tensor: 'Return ``x == y``.'
def equal(x: _Tensor | builtins.complex | NDArray[Any], y: _Tensor | builtins.complex | NDArray[Any], name: str | None = None) -> _Tensor: 'Return ``x == y``.'
def equal_(x: _Tensor | builtins.complex | NDArray[Any], y: _Tensor | builtins.complex | NDArray[Any], name: str | None = None) -> _Tensor: 'Do `equal` in place, and return the edited tensor.'
def equal_all(x: _Tensor | builtins.complex | NDArray[Any], y: _Tensor | builtins.complex | NDArray[Any], name: str | None = None) -> _Tensor: 'Return whether ``x`` and ``y`` have the same shape and elements.'
def erf(x: _Tensor | builtins.complex | NDArray[Any], name: str | None = None) -> _Tensor: 'Return the error function of ``x``.'
def erf_(x: _Tensor | builtins.complex | NDArray[Any], name: str | None = None) -> _Tensor: 'Do `erf` in place, and return the edited tensor.'
def erfinv(x: _Tensor | builtins.complex | NDArray[Any], name: str | None = None) -> _Tensor: 'Return the inverse of the error function.'
def erfinv_(x: _Tensor | builtins.complex | NDArray[Any], name: str | None = None) -> _Tensor: 'Do `erfinv` in place, and return the edited tensor.'
def exp(x: _Tensor | builtins.complex | NDArray[Any], name: str | None = None) -> _Tensor: 'Return ``e`` to the power ``x``.'
def exp_(x: _Tensor | builtins.complex | NDArray[Any], name: str | None = None) -> _Tensor: 'Do `exp` in place, and return the edited tensor.'
from sampan.core.ops.shape import expand as expand
from sampan.core.ops.shape import expand_as as expand_as
def expm1(x: _Tensor | builtins.complex | NDArray[Any], name: str | None = None) -> _Tensor: 'Return ``exp(x) - 1``, accurate near 0.'
def expm1_(x: _Tensor | builtins.complex | NDArray[Any], name: str | None = None) -> _Tensor: 'Do `expm1` in place, and return the edited tensor.'
from sampan.core.ops.creation import eye as eye
from paddle import fft as fft
from sampan.core.dtypes import finfo as finfo
def flatten(x: _Tensor, start_axis: int = 0, stop_axis: int = -1, name: str | None = None) -> _Tensor: 'Merge the axes from ``start_axis`` to ``stop_axis``, both included, into one.'
def flatten_(x: _Tensor, start_axis: int = 0, stop_axis: int = -1, name: str | None = None) -> _Tensor: 'Do `flatten` in place, and return the edited tensor.'
from sampan.core.ops.manipulation import flip as flip
float: DType
float16: DType
float32: DType
float64: DType
float8_e4m3fn: DType
float8_e5m2: DType
def floor(x: _Tensor, name: str | None = None) -> _Tensor: 'Return the largest whole number that is at most ``x``.'
def floor_(x: _Tensor, name: str | None = None) -> _Tensor: 'Do `floor` in place, and return the edited tensor.'
def floor_divide(x: _Tensor | builtins.complex | NDArray[Any], y: _Tensor | builtins.complex | NDArray[Any], name: str | None = None) -> _Tensor: 'Return ``x // y``, rounded toward minus infinity. No gradient flows through it.'
def floor_divide_(x: _Tensor | builtins.complex | NDArray[Any], y: _Tensor | builtins.complex | NDArray[Any], name: str | None = None) -> _Tensor: 'Do `floor_divide` in place, and return the edited tensor.'
def floor_mod(x: _Tensor | builtins.complex | NDArray[Any], y: _Tensor | builtins.complex | NDArray[Any], name: str | None = None) -> _Tensor: 'Return ``x % y``, which has the sign of ``y``.'
def floor_mod_(x: _Tensor | builtins.complex | NDArray[Any], y: _Tensor | builtins.complex | NDArray[Any], name: str | None = None) -> _Tensor: 'Do `remainder` in place, and return the edited tensor.'
from sampan.trainer._summary import flops as flops
from paddle import fluid as fluid
from sampan.core.ops.binary import fmax as fmax
from sampan.core.ops.binary import fmin as fmin
from sampan.core.ops.unary import frac as frac
def frac_(x: _Tensor, name: str | None = None) -> _Tensor: 'Do `frac` in place, and return the edited tensor.'
from paddle import framework as framework
from sampan.core.ops.binary import frexp as frexp
from sampan.core.dlpack import from_dlpack as from_dlpack
from paddle._synonyms import from_numpy as from_numpy
from sampan.core.ops.creation import full as full
from sampan.core.ops.creation import full_like as full_like
from sampan.core.ops.special import gammainc as gammainc
def gammainc_(x: _Tensor, y: _Tensor, name: str | None = None) -> _Tensor: 'Do `gammainc` in place, and return the edited tensor.'
from sampan.core.ops.special import gammaincc as gammaincc
def gammaincc_(x: _Tensor, y: _Tensor, name: str | None = None) -> _Tensor: 'Do `gammaincc` in place, and return the edited tensor.'
def gammaln(x: _Tensor | builtins.complex | NDArray[Any], name: str | None = None) -> _Tensor: 'Return the logarithm of the magnitude of the gamma function.'
def gammaln_(x: _Tensor | builtins.complex | NDArray[Any], name: str | None = None) -> _Tensor: 'Do `lgamma` in place, and return the edited tensor.'
from sampan.core.ops.gather_scatter import gather as gather
from sampan.core.ops.gather_scatter import gather_nd as gather_nd
def gcd(x: _Tensor | builtins.complex | NDArray[Any], y: _Tensor | builtins.complex | NDArray[Any], name: str | None = None) -> _Tensor: 'Return the greatest common divisor.'
def gcd_(x: _Tensor | builtins.complex | NDArray[Any], y: _Tensor | builtins.complex | NDArray[Any], name: str | None = None) -> _Tensor: 'Do `gcd` in place, and return the edited tensor.'
def ge(x: _Tensor | builtins.complex | NDArray[Any], y: _Tensor | builtins.complex | NDArray[Any], name: str | None = None) -> _Tensor: 'Return ``x >= y``.'
from paddle import geometric as geometric
from sampan.core.ops.random import geometric_ as geometric_
def ger(x: _Tensor, y: _Tensor, name: str | None = None) -> _Tensor: 'Return the matrix of each element of ``x`` times each element of ``y``.'
def get_autocast_cpu_dtype(device_type: str | None = None) -> str: 'Return the name of the dtype that products compute in.'
from sampan.nn.amp import get_autocast_dtype as get_autocast_dtype
def get_autocast_gpu_dtype(device_type: str | None = None) -> str: 'Return the name of the dtype that products compute in.'
from paddle.framework import get_cuda_rng_state as get_cuda_rng_state
from paddle.device import get_cudnn_version as get_cudnn_version
from sampan.core.dtypes import get_default_dtype as get_default_dtype
from sampan.core.places import get_device as get_device
from sampan.core.flags import get_flags as get_flags
from sampan.core.random import get_rng_state as get_rng_state
from sampan.autograd.engine import grad as grad
def greater(x: _Tensor | builtins.complex | NDArray[Any], y: _Tensor | builtins.complex | NDArray[Any], name: str | None = None) -> _Tensor: 'Return ``x > y``.'
def greater_equal(x: _Tensor | builtins.complex | NDArray[Any], y: _Tensor | builtins.complex | NDArray[Any], name: str | None = None) -> _Tensor: 'Return ``x >= y``.'
def greater_equal_(x: _Tensor | builtins.complex | NDArray[Any], y: _Tensor | builtins.complex | NDArray[Any], name: str | None = None) -> _Tensor: 'Do `greater_equal` in place, and return the edited tensor.'
def greater_than(x: _Tensor | builtins.complex | NDArray[Any], y: _Tensor | builtins.complex | NDArray[Any], name: str | None = None) -> _Tensor: 'Return ``x > y``.'
def greater_than_(x: _Tensor | builtins.complex | NDArray[Any], y: _Tensor | builtins.complex | NDArray[Any], name: str | None = None) -> _Tensor: 'Do `greater_than` in place, and return the edited tensor.'
from sampan.nn.functional.norm import group_norm as group_norm
def gt(x: _Tensor | builtins.complex | NDArray[Any], y: _Tensor | builtins.complex | NDArray[Any], name: str | None = None) -> _Tensor: 'Return ``x > y``.'
half: DType
from paddle import hapi as hapi
from sampan.core.ops.binary import heaviside as heaviside
from sampan.core.ops.statistics import histogram as histogram
from sampan.core.ops.statistics import histogram_bin_edges as histogram_bin_edges
from sampan.core.ops.statistics import histogramdd as histogramdd
from sampan.core.ops.concat_split import hsplit as hsplit
from sampan.core.ops.concat_split import hstack as hstack
from paddle import hub as hub
def hypot(x: _Tensor | builtins.complex | NDArray[Any], y: _Tensor | builtins.complex | NDArray[Any], name: str | None = None) -> _Tensor: 'Return ``sqrt(x * x + y * y)`` without overflow.'
def hypot_(x: _Tensor | builtins.complex | NDArray[Any], y: _Tensor | builtins.complex | NDArray[Any], name: str | None = None) -> _Tensor: 'Do `hypot` in place, and return the edited tensor.'
from sampan.core.ops.special import i0 as i0
def i0_(x: _Tensor, name: str | None = None) -> _Tensor: 'Do `i0` in place, and return the edited tensor.'
from sampan.core.ops.special import i0e as i0e
from sampan.core.ops.special import i1 as i1
from sampan.core.ops.special import i1e as i1e
from sampan.core.dtypes import iinfo as iinfo
from sampan.core.ops.complex import imag as imag
from paddle._modes import in_dynamic_mode as in_dynamic_mode
from sampan.core.ops.binary import increment as increment
from paddle import incubate as incubate
from sampan.core.ops.gather_scatter import index_add as index_add
def index_add_(x: _Tensor, index: _Tensor, axis: IntLike, value: _Tensor, alpha: builtins.float = 1, name: str | None = None) -> _Tensor: 'Do `index_add` in place, and return the edited tensor.'
from sampan.core.ops.gather_scatter import index_fill as index_fill
def index_fill_(x: _Tensor, index: _Tensor, axis: IntLike, value: _Tensor | builtins.complex, name: str | None = None) -> _Tensor: 'Do `index_fill` in place, and return the edited tensor.'
from sampan.core.ops.subscript import index_put as index_put
def index_put_(x: _Tensor, indices: Sequence[_Tensor], value: _Tensor, accumulate: builtins.bool = False, name: str | None = None) -> _Tensor: 'Do `index_put` in place, and return the edited tensor.'
from sampan.core.ops.gather_scatter import index_sample as index_sample
from sampan.core.ops.gather_scatter import index_select as index_select
inf: builtins.float
from paddle import inference as inference
from sampan.core.ops.matmul import inner as inner
int16: DType
int32: DType
int64: DType
int8: DType
def inverse(x: _Tensor, name: str | None = None) -> _Tensor: 'Return the inverses. A singular matrix raises ValueError.'
from paddle import io as io
from sampan.nn.amp import is_autocast_enabled as is_autocast_enabled
from paddle.device import is_compiled_with_cinn as is_compiled_with_cinn
from sampan.core.places import is_compiled_with_cuda as is_compiled_with_cuda
from paddle.device import is_compiled_with_custom_device as is_compiled_with_custom_device
from paddle.device import is_compiled_with_distribute as is_compiled_with_distribute
from paddle.device import is_compiled_with_ipu as is_compiled_with_ipu
from paddle.device import is_compiled_with_rocm as is_compiled_with_rocm
from paddle.device import is_compiled_with_xpu as is_compiled_with_xpu
from sampan.core.ops.logic import is_complex as is_complex
def is_empty(x: _Tensor, name: str | None = None) -> _Tensor: 'Return whether ``x`` has no elements, as a 0-D tensor.'
from sampan.core.ops.logic import is_floating_point as is_floating_point
from sampan.core.grad_mode import is_grad_enabled as is_grad_enabled
from sampan.core.ops.logic import is_integer as is_integer
from sampan.core.tensor import is_tensor as is_tensor
def isclose(x: _Tensor | builtins.complex | NDArray[Any], y: _Tensor | builtins.complex | NDArray[Any], rtol: builtins.float = ..., atol: builtins.float = ..., equal_nan: builtins.bool = False, name: str | None = None) -> _Tensor: 'Return where ``abs(x - y) <= atol + rtol * abs(y)``.'
def isfinite(x: _Tensor, name: str | None = None) -> _Tensor: 'Return where ``x`` is neither infinite nor NaN.'
from sampan.core.ops.statistics import isin as isin
def isinf(x: _Tensor, name: str | None = None) -> _Tensor: 'Return where ``x`` is infinite.'
def isnan(x: _Tensor, name: str | None = None) -> _Tensor: 'Return where ``x`` is NaN.'
from sampan.core.ops.logic import isneginf as isneginf
from sampan.core.ops.logic import isposinf as isposinf
from sampan.core.ops.logic import isreal as isreal
from paddle import jit as jit
from sampan.core.ops.matmul import kron as kron
from sampan.core.ops.search import kthvalue as kthvalue
from sampan.nn.functional.norm import layer_norm as layer_norm
from sampan.core.ops.binary import lcm as lcm
def lcm_(x: _Tensor, y: _Tensor, name: str | None = None) -> _Tensor: 'Do `lcm` in place, and return the edited tensor.'
from sampan.core.ops.binary import ldexp as ldexp
def ldexp_(x: _Tensor, y: _Tensor, name: str | None = None) -> _Tensor: 'Do `ldexp` in place, and return the edited tensor.'
def le(x: _Tensor | builtins.complex | NDArray[Any], y: _Tensor | builtins.complex | NDArray[Any], name: str | None = None) -> _Tensor: 'Return ``x <= y``.'
from sampan.core.ops.binary import lerp as lerp
def lerp_(x: _Tensor, y: _Tensor, weight: _Tensor | builtins.float, name: str | None = None) -> _Tensor: 'Do `lerp` in place, and return the edited tensor.'
def less(x: _Tensor | builtins.complex | NDArray[Any], y: _Tensor | builtins.complex | NDArray[Any], name: str | None = None) -> _Tensor: 'Return ``x < y``.'
def less_(x: _Tensor | builtins.complex | NDArray[Any], y: _Tensor | builtins.complex | NDArray[Any], name: str | None = None) -> _Tensor: 'Do `less_than` in place, and return the edited tensor.'
def less_equal(x: _Tensor | builtins.complex | NDArray[Any], y: _Tensor | builtins.complex | NDArray[Any], name: str | None = None) -> _Tensor: 'Return ``x <= y``.'
def less_equal_(x: _Tensor | builtins.complex | NDArray[Any], y: _Tensor | builtins.complex | NDArray[Any], name: str | None = None) -> _Tensor: 'Do `less_equal` in place, and return the edited tensor.'
def less_than(x: _Tensor | builtins.complex | NDArray[Any], y: _Tensor | builtins.complex | NDArray[Any], name: str | None = None) -> _Tensor: 'Return ``x < y``.'
def less_than_(x: _Tensor | builtins.complex | NDArray[Any], y: _Tensor | builtins.complex | NDArray[Any], name: str | None = None) -> _Tensor: 'Do `less_than` in place, and return the edited tensor.'
def lgamma(x: _Tensor | builtins.complex | NDArray[Any], name: str | None = None) -> _Tensor: 'Return the logarithm of the magnitude of the gamma function.'
def lgamma_(x: _Tensor | builtins.complex | NDArray[Any], name: str | None = None) -> _Tensor: 'Do `lgamma` in place, and return the edited tensor.'
from paddle import linalg as linalg
from sampan.core.ops.creation import linspace as linspace
from paddle._files import load as load
def log(x: _Tensor | builtins.complex | NDArray[Any], name: str | None = None) -> _Tensor: 'Return the natural logarithm of ``x``.'
def log10(x: _Tensor | builtins.complex | NDArray[Any], name: str | None = None) -> _Tensor: 'Return the base-10 logarithm of ``x``.'
def log10_(x: _Tensor | builtins.complex | NDArray[Any], name: str | None = None) -> _Tensor: 'Do `log10` in place, and return the edited tensor.'
def log1p(x: _Tensor | builtins.complex | NDArray[Any], name: str | None = None) -> _Tensor: 'Return ``log(1 + x)``, accurate near 0.'
def log1p_(x: _Tensor | builtins.complex | NDArray[Any], name: str | None = None) -> _Tensor: 'Do `log1p` in place, and return the edited tensor.'
def log2(x: _Tensor | builtins.complex | NDArray[Any], name: str | None = None) -> _Tensor: 'Return the base-2 logarithm of ``x``.'
def log2_(x: _Tensor | builtins.complex | NDArray[Any], name: str | None = None) -> _Tensor: 'Do `log2` in place, and return the edited tensor.'
def log_(x: _Tensor | builtins.complex | NDArray[Any], name: str | None = None) -> _Tensor: 'Do `log` in place, and return the edited tensor.'
from sampan.core.ops.random import log_normal as log_normal
from sampan.core.ops.random import log_normal_ as log_normal_
def logaddexp(x: _Tensor | builtins.complex | NDArray[Any], y: _Tensor | builtins.complex | NDArray[Any], name: str | None = None) -> _Tensor: 'Return ``log(exp(x) + exp(y))`` without overflow.'
from sampan.core.ops.scan import logcumsumexp as logcumsumexp
def logical_and(x: _Tensor | builtins.complex | NDArray[Any], y: _Tensor | builtins.complex | NDArray[Any], name: str | None = None) -> _Tensor: 'Return where both ``x`` and ``y`` are non-zero.'
def logical_and_(x: _Tensor | builtins.complex | NDArray[Any], y: _Tensor | builtins.complex | NDArray[Any], name: str | None = None) -> _Tensor: 'Do `logical_and` in place, and return the edited tensor.'
def logical_not(x: _Tensor, name: str | None = None) -> _Tensor: 'Return where ``x`` is zero.'
def logical_not_(x: _Tensor, name: str | None = None) -> _Tensor: 'Do `logical_not` in place, and return the edited tensor.'
def logical_or(x: _Tensor | builtins.complex | NDArray[Any], y: _Tensor | builtins.complex | NDArray[Any], name: str | None = None) -> _Tensor: 'Return where ``x`` or ``y`` is non-zero.'
def logical_or_(x: _Tensor | builtins.complex | NDArray[Any], y: _Tensor | builtins.complex | NDArray[Any], name: str | None = None) -> _Tensor: 'Do `logical_or` in place, and return the edited tensor.'
def logical_xor(x: _Tensor | builtins.complex | NDArray[Any], y: _Tensor | builtins.complex | NDArray[Any], name: str | None = None) -> _Tensor: 'Return where exactly one of ``x`` and ``y`` is non-zero.'
def logical_xor_(x: _Tensor | builtins.complex | NDArray[Any], y: _Tensor | builtins.complex | NDArray[Any], name: str | None = None) -> _Tensor: 'Do `logical_xor` in place, and return the edited tensor.'
from sampan.core.ops.unary import logit as logit
def logit_(x: _Tensor, eps: builtins.float | None = None, name: str | None = None) -> _Tensor: 'Do `logit` in place, and return the edited tensor.'
from sampan.core.ops.creation import logspace as logspace
from sampan.core.ops.reduction import logsumexp as logsumexp
long: DType
def lt(x: _Tensor | builtins.complex | NDArray[Any], y: _Tensor | builtins.complex | NDArray[Any], name: str | None = None) -> _Tensor: 'Return ``x < y``.'
def manual_seed(seed: int) -> _Generator: 'Make the random ops that follow repeatable, and return the default generator.'
from sampan.core.ops.logic import masked_fill as masked_fill
def masked_fill_(x: _Tensor, mask: _Tensor, value: _Tensor | builtins.complex, name: str | None = None) -> _Tensor: 'Do `masked_fill` in place, and return the edited tensor.'
from sampan.core.ops.gather_scatter import masked_scatter as masked_scatter
def masked_scatter_(x: _Tensor, mask: _Tensor, value: _Tensor, name: str | None = None) -> _Tensor: 'Do `masked_scatter` in place, and return the edited tensor.'
from sampan.core.ops.gather_scatter import masked_select as masked_select
def matmul(x: _Tensor, y: _Tensor, transpose_x: builtins.bool = False, transpose_y: builtins.bool = False, name: str | None = None) -> _Tensor: 'Multiply the matrices in the last two axes of ``x`` and ``y``, broadcasting the others.'
from paddle._synonyms import matrix_transpose as matrix_transpose
from sampan.core.ops.reduction import max as max
def maximum(x: _Tensor | builtins.complex | NDArray[Any], y: _Tensor | builtins.complex | NDArray[Any], name: str | None = None) -> _Tensor: 'Return the larger of ``x`` and ``y``, or NaN if either is. A tie shares the gradient.'
from sampan.core.ops.reduction import mean as mean
from sampan.core.ops.statistics import median as median
from sampan.core.ops.creation import meshgrid as meshgrid
from paddle import metric as metric
from sampan.core.ops.reduction import min as min
def minimum(x: _Tensor | builtins.complex | NDArray[Any], y: _Tensor | builtins.complex | NDArray[Any], name: str | None = None) -> _Tensor: 'Return the smaller of ``x`` and ``y``, or NaN if either is. A tie shares the gradient.'
from sampan.core.ops.matmul import mm as mm
def mod(x: _Tensor | builtins.complex | NDArray[Any], y: _Tensor | builtins.complex | NDArray[Any], name: str | None = None) -> _Tensor: 'Return ``x % y``, which has the sign of ``y``.'
def mod_(x: _Tensor | builtins.complex | NDArray[Any], y: _Tensor | builtins.complex | NDArray[Any], name: str | None = None) -> _Tensor: 'Do `remainder` in place, and return the edited tensor.'
from sampan.core.ops.statistics import mode as mode
from sampan.core.ops.shape import moveaxis as moveaxis
from paddle._synonyms import msort as msort
def mul(x: _Tensor | builtins.complex | NDArray[Any], y: _Tensor | builtins.complex | NDArray[Any], name: str | None = None) -> _Tensor: 'Return ``x * y``.'
from sampan.core.ops.special import multigammaln as multigammaln
def multigammaln_(x: _Tensor, p: int, name: str | None = None) -> _Tensor: 'Do `multigammaln` in place, and return the edited tensor.'
from sampan.core.ops.random import multinomial as multinomial
from sampan.core.ops.gather_scatter import multiplex as multiplex
def multiply(x: _Tensor | builtins.complex | NDArray[Any], y: _Tensor | builtins.complex | NDArray[Any], name: str | None = None) -> _Tensor: 'Return ``x * y``.'
def multiply_(x: _Tensor | builtins.complex | NDArray[Any], y: _Tensor | builtins.complex | NDArray[Any], name: str | None = None) -> _Tensor: 'Do `multiply` in place, and return the edited tensor.'
from sampan.core.ops.matmul import mv as mv
nan: builtins.float
from sampan.core.ops.unary import nan_to_num as nan_to_num
def nan_to_num_(x: _Tensor, nan: builtins.float = ..., posinf: builtins.float | None = None, neginf: builtins.float | None = None, name: str | None = None) -> _Tensor: 'Do `nan_to_num` in place, and return the edited tensor.'
from sampan.core.ops.reduction import nanmean as nanmean
from sampan.core.ops.statistics import nanmedian as nanmedian
from sampan.core.ops.statistics import nanquantile as nanquantile
from sampan.core.ops.reduction import nansum as nansum
from sampan.core.ops.indexing import narrow as narrow
def ne(x: _Tensor | builtins.complex | NDArray[Any], y: _Tensor | builtins.complex | NDArray[Any], name: str | None = None) -> _Tensor: 'Return ``x != y``.'
def neg(x: _Tensor, name: str | None = None) -> _Tensor: 'Return ``-x``.'
def neg_(x: _Tensor, name: str | None = None) -> _Tensor: 'Do `neg` in place, and return the edited tensor.'
def negative(x: _Tensor, name: str | None = None) -> _Tensor: 'Return ``-x``.'
newaxis: None
from sampan.core.ops.binary import nextafter as nextafter
from paddle import nn as nn
from sampan.core.grad_mode import no_grad as no_grad
from sampan.core.ops.indexing import nonzero as nonzero
from sampan.core.ops.norms import norm as norm
from sampan.core.ops.random import normal as normal
from sampan.core.ops.random import normal_ as normal_
def not_equal(x: _Tensor | builtins.complex | NDArray[Any], y: _Tensor | builtins.complex | NDArray[Any], name: str | None = None) -> _Tensor: 'Return ``x != y``.'
def not_equal_(x: _Tensor | builtins.complex | NDArray[Any], y: _Tensor | builtins.complex | NDArray[Any], name: str | None = None) -> _Tensor: 'Do `not_equal` in place, and return the edited tensor.'
def numel(x: _Tensor, name: str | None = None) -> _Tensor: 'Return the number of elements as a 0-D tensor.'
from sampan.core.ops.creation import ones as ones
from sampan.core.ops.creation import ones_like as ones_like
from paddle import onnx as onnx
from paddle import optimizer as optimizer
from sampan.core.ops.matmul import outer as outer
paddle: Any
from sampan.core.ops.norms import pdist as pdist
from paddle._synonyms import permute as permute
pi: builtins.float
from paddle import pir_utils as pir_utils
from sampan.core.ops.random import poisson as poisson
from sampan.core.ops.binary import polar as polar
from sampan.core.ops.special import polygamma as polygamma
def polygamma_(x: _Tensor, n: int, name: str | None = None) -> _Tensor: 'Do `polygamma` in place, and return the edited tensor.'
from paddle._synonyms import positive as positive
from sampan.core.ops.binary import pow as pow
def pow_(x: _Tensor, y: _Tensor | builtins.complex, name: str | None = None) -> _Tensor: 'Do `pow` in place, and return the edited tensor.'
from sampan.core.ops.reduction import prod as prod
from paddle import profiler as profiler
from sampan.core.ops.gather_scatter import put_along_axis as put_along_axis
from sampan.core.ops.statistics import quantile as quantile
from paddle import quantization as quantization
from sampan.core.ops.unary import rad2deg as rad2deg
from sampan.core.ops.random import rand as rand
from sampan.core.ops.random import rand_like as rand_like
from sampan.core.ops.random import randint as randint
from sampan.core.ops.random import randint_like as randint_like
from sampan.core.ops.random import randn as randn
from sampan.core.ops.random import randn_like as randn_like
from sampan.core.ops.random import randperm as randperm
from paddle._synonyms import range as range
def rank(input: _Tensor, name: str | None = None) -> _Tensor: 'Return the number of dimensions as a 0-D tensor.'
from paddle._synonyms import ravel as ravel
from paddle import reader as reader
from sampan.core.ops.complex import real as real
def reciprocal(x: _Tensor | builtins.complex | NDArray[Any], name: str | None = None) -> _Tensor: 'Return ``1 / x``.'
def reciprocal_(x: _Tensor | builtins.complex | NDArray[Any], name: str | None = None) -> _Tensor: 'Do `reciprocal` in place, and return the edited tensor.'
from sampan.core.ops.reduction import reduce_as as reduce_as
from paddle import regularizer as regularizer
def remainder(x: _Tensor | builtins.complex | NDArray[Any], y: _Tensor | builtins.complex | NDArray[Any], name: str | None = None) -> _Tensor: 'Return ``x % y``, which has the sign of ``y``.'
def remainder_(x: _Tensor | builtins.complex | NDArray[Any], y: _Tensor | builtins.complex | NDArray[Any], name: str | None = None) -> _Tensor: 'Do `remainder` in place, and return the edited tensor.'
from sampan.core.ops.norms import renorm as renorm
def renorm_(x: _Tensor, p: builtins.float, axis: int, max_norm: builtins.float) -> _Tensor: 'Do `renorm` in place, and return the edited tensor.'
from sampan.core.ops.manipulation import repeat_interleave as repeat_interleave
from sampan.core.ops.shape import reshape as reshape
def reshape_(x: _Tensor, shape: IntsLike, *sizes: int, name: str | None = None) -> _Tensor: 'Do `reshape` in place, and return the edited tensor.'
def reverse(x: _Tensor, axis: IntsLike, name: str | None = None) -> _Tensor: 'Return a copy of ``x`` reversed along one or more axes.'
from sampan.core.ops.manipulation import roll as roll
from sampan.core.ops.manipulation import rot90 as rot90
def round(x: _Tensor, decimals: int = 0, name: str | None = None) -> _Tensor: 'Round ``x`` to ``decimals`` places, with halves going to the even neighbor.'
def round_(x: _Tensor, decimals: int = 0, name: str | None = None) -> _Tensor: 'Do `round` in place, and return the edited tensor.'
def row_stack(x: Sequence[_Tensor], name: str | None = None) -> _Tensor: 'Join tensors along the first axis, with vectors as rows.'
def rsqrt(x: _Tensor | builtins.complex | NDArray[Any], name: str | None = None) -> _Tensor: 'Return ``1 / sqrt(x)``.'
def rsqrt_(x: _Tensor | builtins.complex | NDArray[Any], name: str | None = None) -> _Tensor: 'Do `rsqrt` in place, and return the edited tensor.'
from paddle._files import save as save
from sampan.core.ops.binary import scale as scale
def scale_(x: _Tensor, scale: _Tensor | builtins.float = ..., bias: builtins.float = ..., bias_after_scale: builtins.bool = True, act: str | None = None, name: str | None = None) -> _Tensor: 'Do `scale` in place, and return the edited tensor.'
from sampan.core.ops.gather_scatter import scatter as scatter
def scatter_(x: _Tensor, index: _Tensor, updates: _Tensor, overwrite: builtins.bool = True, name: str | None = None) -> _Tensor: 'Do `scatter` in place, and return the edited tensor.'
from paddle._synonyms import scatter_add as scatter_add
def scatter_add_(input: _Tensor, dim: int, index: _Tensor, src: _Tensor) -> _Tensor: 'Do `scatter_add` in place, and return the edited tensor.'
from sampan.core.ops.gather_scatter import scatter_nd as scatter_nd
from sampan.core.ops.gather_scatter import scatter_nd_add as scatter_nd_add
from paddle._synonyms import scatter_reduce as scatter_reduce
def searchsorted(sorted_sequence: _Tensor | builtins.complex | NDArray[Any], values: _Tensor | builtins.complex | NDArray[Any], out_int32: builtins.bool = False, right: builtins.bool = False, name: str | None = None) -> _Tensor: 'Return where ``values`` go in an ascending sequence: before equal ones, unless ``right``.'
from sampan.core.random import seed as seed
from sampan.core.ops.gather_scatter import select_scatter as select_scatter
from paddle.framework import set_cuda_rng_state as set_cuda_rng_state
from sampan.core.dtypes import set_default_dtype as set_default_dtype
from sampan.core.places import set_device as set_device
from sampan.core.flags import set_flags as set_flags
from sampan.core.grad_mode import set_grad_enabled as set_grad_enabled
from sampan.core.printing import set_printoptions as set_printoptions
from sampan.core.random import set_rng_state as set_rng_state
def sgn(x: _Tensor, name: str | None = None) -> _Tensor: 'Return ``x / abs(x)``, and 0 for 0.'
def shape(input: _Tensor, name: str | None = None) -> _Tensor: 'Return the shape of ``input`` as a 1-D tensor.'
from sampan.core.ops.gather_scatter import shard_index as shard_index
def sigmoid(x: _Tensor | builtins.complex | NDArray[Any], name: str | None = None) -> _Tensor: 'Return ``1 / (1 + exp(-x))``.'
def sign(x: _Tensor, name: str | None = None) -> _Tensor: 'Return ``x / abs(x)``, and 0 for 0.'
from paddle import signal as signal
def signbit(x: _Tensor, name: str | None = None) -> _Tensor: 'Return whether ``x`` is negative, as -0.0 is.'
def sin(x: _Tensor | builtins.complex | NDArray[Any], name: str | None = None) -> _Tensor: 'Return the sine of ``x``.'
def sin_(x: _Tensor | builtins.complex | NDArray[Any], name: str | None = None) -> _Tensor: 'Do `sin` in place, and return the edited tensor.'
from sampan.core.ops.unary import sinc as sinc
def sinc_(x: _Tensor, name: str | None = None) -> _Tensor: 'Do `sinc` in place, and return the edited tensor.'
def sinh(x: _Tensor | builtins.complex | NDArray[Any], name: str | None = None) -> _Tensor: 'Return the hyperbolic sine of ``x``.'
def sinh_(x: _Tensor | builtins.complex | NDArray[Any], name: str | None = None) -> _Tensor: 'Do `sinh` in place, and return the edited tensor.'
from sampan.core.ops.indexing import slice as slice
from sampan.core.ops.indexing import slice_scatter as slice_scatter
from paddle._synonyms import softmax as softmax
from sampan.core.ops.search import sort as sort
from paddle import sparse as sparse
from sampan.core.ops.concat_split import split as split
def sqrt(x: _Tensor | builtins.complex | NDArray[Any], name: str | None = None) -> _Tensor: 'Return the square root of ``x``.'
def sqrt_(x: _Tensor | builtins.complex | NDArray[Any], name: str | None = None) -> _Tensor: 'Do `sqrt` in place, and return the edited tensor.'
def square(x: _Tensor, name: str | None = None) -> _Tensor: 'Return ``x * x``.'
def square_(x: _Tensor, name: str | None = None) -> _Tensor: 'Do `square` in place, and return the edited tensor.'
from sampan.core.ops.shape import squeeze as squeeze
def squeeze_(x: _Tensor, axis: IntsLike | None = None, name: str | None = None) -> _Tensor: 'Do `squeeze` in place, and return the edited tensor.'
from sampan.core.ops.concat_split import stack as stack
from sampan.core.ops.random import standard_gamma as standard_gamma
def standard_normal(shape: IntsLike, dtype: DTypeLike | None = None, name: str | None = None) -> _Tensor: 'Draw from the normal distribution with mean 0 and variance 1.'
from sampan.core.ops.unary import stanh as stanh
from paddle import static as static
from sampan.core.ops.reduction import std as std
from sampan.core.ops.indexing import strided_slice as strided_slice
from paddle._synonyms import sub as sub
def sub_(x: _Tensor, y: _Tensor | builtins.float, name: str | None = None, *, alpha: builtins.float = 1) -> _Tensor: 'Do `sub` in place, and return the edited tensor.'
def subtract(x: _Tensor | builtins.complex | NDArray[Any], y: _Tensor | builtins.complex | NDArray[Any], name: str | None = None) -> _Tensor: 'Return ``x - y``.'
def subtract_(x: _Tensor | builtins.complex | NDArray[Any], y: _Tensor | builtins.complex | NDArray[Any], name: str | None = None) -> _Tensor: 'Do `subtract` in place, and return the edited tensor.'
from sampan.core.ops.reduction import sum as sum
from sampan.trainer._summary import summary as summary
from sampan.core.ops.shape import swapaxes as swapaxes
def swapdims(x: _Tensor, axis0: int, axis1: int, name: str | None = None) -> _Tensor: 'Exchange two axes.'
from paddle import sysconfig as sysconfig
from sampan.core.ops.shape import t as t
from paddle._synonyms import t_ as t_
from sampan.core.ops.gather_scatter import take as take
from sampan.core.ops.gather_scatter import take_along_axis as take_along_axis
def take_along_dim(arr: _Tensor, indices: _Tensor, axis: IntLike, broadcast: builtins.bool = True) -> _Tensor: 'Pick from each line of ``arr`` along ``axis`` by the matching line of ``indices``.'
def tan(x: _Tensor | builtins.complex | NDArray[Any], name: str | None = None) -> _Tensor: 'Return the tangent of ``x``.'
def tan_(x: _Tensor | builtins.complex | NDArray[Any], name: str | None = None) -> _Tensor: 'Do `tan` in place, and return the edited tensor.'
def tanh(x: _Tensor | builtins.complex | NDArray[Any], name: str | None = None) -> _Tensor: 'Return the hyperbolic tangent of ``x``.'
def tanh_(x: _Tensor | builtins.complex | NDArray[Any], name: str | None = None) -> _Tensor: 'Do `tanh` in place, and return the edited tensor.'
from paddle import tensor as tensor
from sampan.core.ops.concat_split import tensor_split as tensor_split
from sampan.core.ops.einsum import tensordot as tensordot
from paddle import text as text
from sampan.core.ops.manipulation import tile as tile
from sampan.core.dlpack import to_dlpack as to_dlpack
from sampan.core.conversion import to_tensor as to_tensor
def tolist(self: Any) -> Any: 'Return the values as nested lists of Python numbers.'
from sampan.core.ops.search import topk as topk
from sampan.core.ops.creation import trace as trace
from sampan.core.ops.shape import transpose as transpose
def transpose_(x: _Tensor, perm: IntsLike, name: str | int | None = None) -> _Tensor: 'Do `transpose` in place, and return the edited tensor.'
from sampan.core.ops.scan import trapezoid as trapezoid
from sampan.core.ops.creation import tril as tril
def tril_(x: _Tensor, diagonal: IntLike = 0, name: str | None = None) -> _Tensor: 'Do `tril` in place, and return the edited tensor.'
from sampan.core.ops.creation import tril_indices as tril_indices
from sampan.core.ops.creation import triu as triu
def triu_(x: _Tensor, diagonal: IntLike = 0, name: str | None = None) -> _Tensor: 'Do `triu` in place, and return the edited tensor.'
from sampan.core.ops.creation import triu_indices as triu_indices
def true_divide(x: _Tensor | builtins.complex | NDArray[Any], y: _Tensor | builtins.complex | NDArray[Any], name: str | None = None) -> _Tensor: 'Return ``x / y``, in floating point even for integers.'
def trunc(input: _Tensor, name: str | None = None) -> _Tensor: 'Return ``input`` rounded toward zero.'
def trunc_(input: _Tensor, name: str | None = None) -> _Tensor: 'Do `trunc` in place, and return the edited tensor.'
uint8: DType
from sampan.core.ops.indexing import unbind as unbind
from sampan.core.ops.shape import unflatten as unflatten
from sampan.core.ops.strided import unfold as unfold
from sampan.core.ops.random import uniform as uniform
from sampan.core.ops.statistics import unique as unique
from sampan.core.ops.statistics import unique_consecutive as unique_consecutive
from sampan.core.ops.shape import unsqueeze as unsqueeze
def unsqueeze_(x: _Tensor, axis: IntsLike, name: str | None = None) -> _Tensor: 'Do `unsqueeze` in place, and return the edited tensor.'
from sampan.core.ops.concat_split import unstack as unstack
from paddle import utils as utils
from sampan.core.ops.manipulation import vander as vander
from sampan.core.ops.reduction import var as var
from sampan.core.ops.matmul import vecdot as vecdot
from paddle import version as version
from sampan.core.ops.strided import view as view
from sampan.core.ops.strided import view_as as view_as
def view_as_complex(x: _Tensor, name: str | None = None) -> _Tensor: 'View the last axis of ``x``, of size 2, as real and imaginary parts.'
def view_as_real(x: _Tensor, name: str | None = None) -> _Tensor: 'View the real and imaginary parts of ``x`` along a new last axis.'
from paddle import vision as vision
from sampan.core.ops.concat_split import vsplit as vsplit
from sampan.core.ops.concat_split import vstack as vstack
from sampan.core.ops.logic import where as where
from paddle._synonyms import where_ as where_
from sampan.core.ops.creation import zeros as zeros
from sampan.core.ops.creation import zeros_like as zeros_like
