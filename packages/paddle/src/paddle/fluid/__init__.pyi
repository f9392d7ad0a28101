# Generated from the definitions by `nox -s stubs`. Do not edit.

from sampan.core.dtypes import DType
from sampan.core.dtypes import DTypeLike
from sampan.core.parameter import Parameter as _Parameter
from sampan.core.places import PlaceLike
from sampan.core.scope import DenseTensor
from sampan.core.tensor import Tensor as _Tensor
from typing import Any
import builtins

from paddle.fluid.dygraph._losses import BCELoss as BCELoss
from paddle.fluid.dygraph._normalization import BatchNorm as BatchNorm
from paddle.fluid.dygraph._dense import BilinearTensorProduct as BilinearTensorProduct
from sampan.static.program import Block as Block
from paddle.base.compiler import BuildStrategy as BuildStrategy
from sampan.core.places import CPUPlace as CPUPlace
from sampan.core.places import CUDAPinnedPlace as CUDAPinnedPlace
from sampan.core.places import CUDAPlace as CUDAPlace
from paddle.fluid.compiler import CompiledProgram as CompiledProgram
from paddle.fluid.dygraph._convolution import Conv2D as Conv2D
from paddle.fluid.dygraph._convolution import Conv2DTranspose as Conv2DTranspose
from paddle.fluid.dygraph._convolution import Conv3D as Conv3D
from paddle.fluid.dygraph._convolution import Conv3DTranspose as Conv3DTranspose
from paddle.fluid.data_feeder import DataFeeder as DataFeeder
from paddle.fluid.dataset import DatasetFactory as DatasetFactory
DistributeTranspiler: Any
DistributeTranspilerConfig: Any
from paddle.fluid.dygraph._dense import Dropout as Dropout
from paddle.fluid.dygraph._dense import Embedding as Embedding
from paddle.base.compiler import ExecutionStrategy as ExecutionStrategy
from paddle.fluid.executor import Executor as Executor
from sampan.static.datasets import FetchHandler as FetchHandler
from paddle.fluid.dygraph._dense import GRUUnit as GRUUnit
from paddle.fluid.dygraph._normalization import GroupNorm as GroupNorm
from sampan.dataloader.slots import InMemoryDataset as InMemoryDataset
from paddle.fluid.dygraph._normalization import InstanceNorm as InstanceNorm
from paddle.fluid.dygraph._losses import L1Loss as L1Loss
from paddle.fluid.dygraph.layers import Layer as Layer
from paddle.fluid.dygraph._normalization import LayerNorm as LayerNorm
from paddle.fluid.dygraph._dense import Linear as Linear
LoDTensor = DenseTensor
from paddle.base.core import LoDTensorArray as LoDTensorArray
from paddle.fluid.dygraph._losses import MSELoss as MSELoss
from paddle.fluid.dygraph._dense import NCE as NCE
from paddle.fluid.dygraph._losses import NLLLoss as NLLLoss
from sampan.static.operators import Operator as Operator
from paddle.fluid.dygraph._dense import PRelu as PRelu
from paddle.fluid.parallel_executor import ParallelExecutor as ParallelExecutor
from sampan.nn.parameters import ParamAttr as ParamAttr
ParamBase = _Parameter
Parameter: Any
from paddle.fluid.dygraph._convolution import Pool2D as Pool2D
from sampan.static.program import Program as Program
from sampan.dataloader.slots import QueueDataset as QueueDataset
from paddle.fluid.dygraph._sequences import RowConv as RowConv
from sampan.core.scope import Scope as Scope
from paddle.fluid.dygraph._sequences import SequenceConv as SequenceConv
from paddle.fluid.dygraph._normalization import SpectralNorm as SpectralNorm
Tensor = DenseTensor
from paddle.fluid.dygraph._sequences import TreeConv as TreeConv
VarBase = _Tensor
Variable: Any
from paddle.static._weight_norm import WeightNormParamAttr as WeightNormParamAttr
from sampan.static.backward import append_backward as append_backward
from paddle.fluid import average as average
from paddle.fluid import backward as backward
from paddle.fluid import clip as clip
from paddle.fluid import compiler as compiler
from paddle.fluid import contrib as contrib
def convert_np_dtype_to_dtype_(dtype: DTypeLike) -> DType: 'Return the DType for a name, a NumPy dtype, a Python type or a DType.'
from paddle.fluid import core as core
from paddle.base.framework import cpu_places as cpu_places
from paddle.fluid.lod_tensor import create_lod_tensor as create_lod_tensor
from paddle.fluid.lod_tensor import create_random_int_lodtensor as create_random_int_lodtensor
from paddle.base.framework import cuda_pinned_places as cuda_pinned_places
from paddle.base.framework import cuda_places as cuda_places
from paddle.fluid.input import data as data
from paddle.fluid import data_feeder as data_feeder
from paddle.fluid import dataset as dataset
from sampan.static.program import default_main_program as default_main_program
from sampan.static.program import default_startup_program as default_startup_program
from paddle.base.framework import device_guard as device_guard
from paddle.fluid.dygraph.base import disable_dygraph as disable_dygraph
def disable_imperative() -> None: 'Go back to building programs.'
from paddle.fluid import dygraph as dygraph
from paddle.static.nn.common import embedding as embedding
from paddle.fluid.dygraph.base import enable_dygraph as enable_dygraph
def enable_imperative(place: PlaceLike | None = None) -> None: 'Run ops as they are called, from here on.'
from paddle.fluid import evaluator as evaluator
from paddle.fluid import executor as executor
from paddle.fluid import framework as framework
from sampan.core.flags import get_flags as get_flags
from sampan.static.scope import global_scope as global_scope
from paddle.base.framework import grad_var_name as grad_var_name
from sampan.static.backward import gradients as gradients
def in_dygraph_mode() -> bool: 'Return whether ops run as they are called.'
from paddle.fluid import incubate as incubate
from paddle.fluid import initializer as initializer
from paddle.fluid import input as input
from paddle.fluid import install_check as install_check
from paddle.fluid import io as io
from sampan.core.places import is_compiled_with_cuda as is_compiled_with_cuda
from paddle.device import is_compiled_with_xpu as is_compiled_with_xpu
from paddle.fluid import layer_helper as layer_helper
from paddle.fluid import layers as layers
from sampan.static.checkpoint import load as load
from paddle.fluid.dygraph.checkpoint import load_dygraph as load_dygraph
from sampan.static.checkpoint import load_program_state as load_program_state
from paddle.fluid import lod_tensor as lod_tensor
from paddle.fluid import log_helper as log_helper
from paddle.fluid._memory import memory_optimize as memory_optimize
from paddle.fluid import metrics as metrics
from sampan.static.static_mode import name_scope as name_scope
from paddle.fluid import nets as nets
from paddle.fluid.input import one_hot as one_hot
from paddle.fluid import optimizer as optimizer
from paddle.fluid import parallel_executor as parallel_executor
from paddle.fluid import param_attr as param_attr
from paddle.fluid import profiler as profiler
from sampan.static.program import program_guard as program_guard
from paddle.fluid import reader as reader
from paddle.fluid import regularizer as regularizer
from paddle.fluid._memory import release_memory as release_memory
from paddle.fluid.framework import require_version as require_version
from paddle.fluid.io import save as save
from paddle.fluid.dygraph.checkpoint import save_dygraph as save_dygraph
from sampan.static.scope import scope_guard as scope_guard
from sampan.core.flags import set_flags as set_flags
from sampan.static.checkpoint import set_program_state as set_program_state
from paddle.fluid import unique_name as unique_name
from paddle.fluid import wrapped_decorator as wrapped_decorator
