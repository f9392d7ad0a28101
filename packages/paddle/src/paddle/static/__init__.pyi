# Generated from the definitions by `nox -s stubs`. Do not edit.

from typing import Any

from paddle.base.compiler import BuildStrategy as BuildStrategy
from sampan.static.executor import CompiledProgram as CompiledProgram
from paddle.base.compiler import ExecutionStrategy as ExecutionStrategy
from paddle.base.executor import Executor as Executor
from paddle.static._averaging import ExponentialMovingAverage as ExponentialMovingAverage
from sampan.static.ir.input_spec import InputSpec as InputSpec
from sampan.static.operators import Operator as Operator
Parameter: Any
from paddle.static._variables import Print as Print
from sampan.static.program import Program as Program
from sampan.core.scope import Scope as Scope
Variable: Any
from paddle.static._weight_norm import WeightNormParamAttr as WeightNormParamAttr
from paddle.static._variables import accuracy as accuracy
from paddle.static import amp as amp
from sampan.static.backward import append_backward as append_backward
from paddle.static._metrics import auc as auc
from paddle.base.framework import cpu_places as cpu_places
from paddle.static._variables import create_global_var as create_global_var
from sampan.nn.parameters import create_parameter as create_parameter
from paddle.fluid.contrib.layers.metric_op import ctr_metric_bundle as ctr_metric_bundle
from paddle.base.framework import cuda_places as cuda_places
from sampan.static.static_mode import data as data
from sampan.static.program import default_main_program as default_main_program
from sampan.static.program import default_startup_program as default_startup_program
from paddle.static.io import deserialize_persistables as deserialize_persistables
from paddle.static.io import deserialize_program as deserialize_program
from paddle.base.framework import device_guard as device_guard
from sampan.static.scope import global_scope as global_scope
from sampan.static.backward import gradients as gradients
from paddle.static import io as io
from sampan.static.checkpoint import is_persistable as is_persistable
from sampan.static.checkpoint import load as load
from paddle.static.io import load_from_file as load_from_file
from paddle.static.io import load_inference_model as load_inference_model
from sampan.static.checkpoint import load_program_state as load_program_state
from sampan.static.checkpoint import load_vars as load_vars
from sampan.static.static_mode import name_scope as name_scope
from paddle.static import nn as nn
from paddle.static.io import normalize_program as normalize_program
from sampan.static.program import program_guard as program_guard
from paddle.static._py_func import py_func as py_func
from paddle.static import quantization as quantization
from paddle.static.io import save as save
from sampan.inference.model_io import save_inference_model as save_inference_model
from paddle.static.io import save_to_file as save_to_file
from sampan.static.checkpoint import save_vars as save_vars
from sampan.static.scope import scope_guard as scope_guard
from paddle.static.io import serialize_persistables as serialize_persistables
from paddle.static.io import serialize_program as serialize_program
from sampan.static.checkpoint import set_program_state as set_program_state
from paddle.static._variables import setitem as setitem
