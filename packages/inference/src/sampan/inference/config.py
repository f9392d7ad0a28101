"""Says which model a predictor runs, and where."""

from __future__ import annotations

import copy
import enum
import os
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, NoReturn

from sampan.core.places import CPUPlace, CUDAPlace, Place, as_place
from sampan.inference.saved_model import Files, SavedModel, parse, read_weights
from sampan.io.atomic.save import PathLike

# What these would tune is always on, or does not exist here. Each query tells what was last asked.
_HINTS = (
    "delete_pass disable_mkldnn_fc_passes disable_onednn_fc_passes disable_onnxruntime "
    "enable_memory_optim enable_new_executor enable_save_optim_model set_mkldnn_cache_capacity "
    "set_mkldnn_op set_onednn_cache_capacity set_onednn_op set_optim_cache_dir "
    "set_optimization_level switch_ir_debug switch_specify_input_names use_optimized_model"
)
_NOT_OFFERED = (
    "collect_shape_range_info enable_cinn enable_custom_device enable_ipu enable_mkldnn_bfloat16 "
    "enable_mkldnn_int8 enable_onednn_bfloat16 enable_onednn_int8 enable_onnxruntime "
    "enable_openvino_engine enable_profile enable_tensorrt_engine "
    "enable_tuned_tensorrt_dynamic_shape enable_xpu set_trt_dynamic_shape_info"
)


class PrecisionType(enum.Enum):
    """The precisions that Paddle can convert a model to. Sampan runs one as it was saved."""

    Float32 = 0
    Int8 = 1
    Half = 2
    Bfloat16 = 3


class PassBuilder:
    """Names of Paddle's passes. None of those runs here, so it lists only what it is given."""

    def __init__(self) -> None:
        self._passes: list[str] = []
        self._analysis_passes: list[str] = []

    def all_passes(self) -> list[str]:
        """Return the names, in order."""
        return list(self._passes)

    def set_passes(self, passes: Iterable[str]) -> None:
        """Replace them all."""
        self._passes = list(passes)

    def append_pass(self, pass_type: str) -> None:
        """Add one at the end."""
        self._passes.append(pass_type)

    def insert_pass(self, idx: int, pass_type: str) -> None:
        """Add one before the position ``idx``."""
        self._passes.insert(idx, pass_type)

    def delete_pass(self, pass_type: str) -> None:
        """Remove a name wherever it occurs."""
        self._passes = [each for each in self._passes if each != pass_type]

    def analysis_passes(self) -> list[str]:
        """Return the names that `append_analysis_pass` was given."""
        return list(self._analysis_passes)

    def append_analysis_pass(self, pass_type: str) -> None:
        """Add to a second list, of the passes that would work on the whole predictor."""
        self._analysis_passes.append(pass_type)

    def turn_on_debug(self) -> None:
        """Do nothing: there is no pass whose graph could be drawn."""

    def debug_string(self) -> str:
        """Return the names as text."""
        return "Passes to apply:\n" + "".join(f"  - {each}\n" for each in self._passes)


def _setter(name: str, default: bool = True) -> Callable[..., None]:
    def set(config: Config, x: bool = default) -> None:
        config._switches[name] = bool(x)

    return set


def _getter(name: str, default: bool = False) -> Callable[..., bool]:
    return lambda config: config._switches.get(name, default)


class Config:
    """A model's folder, its program and weight files, or its folder and prefix."""

    Precision = PrecisionType
    Float32, Int8, Half, Bfloat16 = PrecisionType

    def __init__(
        self, model: PathLike | Config | None = None, params: PathLike | None = None
    ) -> None:
        self._paths: list[str] = ["", ""]
        self._buffers: tuple[bytes, bytes] | None = None
        self._switches: dict[str, bool] = {}
        self._place: Place = CPUPlace()
        self._threads = 0
        self._passes = PassBuilder()
        if isinstance(model, Config):
            vars(self).update(
                vars(model), _paths=list(model._paths), _switches=dict(model._switches)
            )
            self._passes = copy.deepcopy(model._passes)
        elif model is not None:
            self.set_model(model, params)

    def set_model(self, model: PathLike, params: PathLike | None = None) -> None:
        """Name the model as the constructor does."""
        self._paths, self._buffers = [os.fspath(model), os.fspath(params or "")], None

    def set_prog_file(self, path: PathLike) -> None:
        """Name the program's file."""
        self._paths[0] = os.fspath(path)

    def set_params_file(self, path: PathLike) -> None:
        """Name the file of the weights."""
        self._paths[1] = os.fspath(path)

    def set_model_buffer(
        self, program: bytes, program_size: int, params: bytes, params_size: int
    ) -> None:
        """Take the model from the contents of its two files."""
        self._buffers = bytes(program[:program_size]), bytes(params[:params_size])

    def model_from_memory(self) -> bool:
        """Return whether `set_model_buffer` gave the model."""
        return self._buffers is not None

    def model_dir(self) -> str:
        """Return the folder, if the model was named by one."""
        return self._paths[0] if os.path.isdir(self._paths[0]) else ""

    def prog_file(self) -> str:
        """Return the program's file, if the model was named by one."""
        return "" if self.model_dir() else self._paths[0]

    def params_file(self) -> str:
        """Return the file of the weights, if the model was named by one."""
        return "" if self.model_dir() else self._paths[1]

    def _read(self) -> SavedModel:
        if self._buffers is not None:
            program = parse(self._buffers[0])
            program.require_known()
            return SavedModel(program, read_weights(program, self._buffers[1], in_one_block=True))
        first, second = self._paths
        if not first:
            raise ValueError("The Config names no model. Give it one, or call set_model.")
        if self.model_dir() or not second:
            return SavedModel.find(
                os.path.join(first, second) if second else first, in_one_block=True
            )
        return SavedModel.read(Files(Path(first), Path(second)), in_one_block=True)

    def enable_use_gpu(
        self,
        memory_pool_init_size_mb: int = 0,
        device_id: int = 0,
        precision_mode: PrecisionType = PrecisionType.Float32,
    ) -> None:
        """Run on a GPU. The size of the pool is a hint."""
        if precision_mode is not PrecisionType.Float32:
            raise NotImplementedError(
                f"Config: converting a model to {precision_mode} is not offered."
            )
        self._place = as_place(CUDAPlace(device_id))

    def disable_gpu(self) -> None:
        """Run on the CPU."""
        self._place = CPUPlace()

    def use_gpu(self) -> bool:
        """Return whether the model runs on a GPU."""
        return self._place.is_gpu_place()

    def gpu_device_id(self) -> int:
        """Return the number of that GPU."""
        return self._place.gpu_device_id() if self.use_gpu() else 0

    def set_cpu_math_library_num_threads(self, threads: int) -> None:
        """Use at most so many threads in a run."""
        if threads < 1:
            raise ValueError(f"Config: the number of threads is {threads}, but must be positive.")
        self._threads = threads

    def cpu_math_library_num_threads(self) -> int:
        """Return that number, which is 1 until it is set. Until then a run uses all threads."""
        return self._threads or 1

    def pass_builder(self) -> PassBuilder:
        """Return the list of Paddle's passes, which is a hint."""
        return self._passes

    def summary(self) -> str:
        """Return the settings as text."""
        settings = {"model": self._paths, "place": self._place, "threads": self._threads or "all"}
        return "\n".join(
            f"{name}: {value}" for name, value in {**settings, **self._switches}.items()
        )

    enable_mkldnn = enable_onednn = _setter("onednn")
    disable_mkldnn = disable_onednn = _setter("onednn", False)
    mkldnn_enabled = onednn_enabled = _getter("onednn")
    disable_glog_info, glog_info_disabled = _setter("quiet"), _getter("quiet")
    switch_ir_optim, ir_optim = _setter("ir_optim"), _getter("ir_optim", True)
    enable_new_ir, new_ir_enabled = _setter("new_ir"), _getter("new_ir")
    switch_use_feed_fetch_ops, use_feed_fetch_ops_enabled = _setter("feed"), _getter("feed")
    tensorrt_engine_enabled = use_xpu = onnxruntime_enabled = _getter("never")


def _hint(config: Config, *args: Any, **kwargs: Any) -> None:
    """Do nothing: this is a tuning hint."""


def _refusal(name: str) -> Callable[..., NoReturn]:
    def refuse(*args: Any, **kwargs: Any) -> NoReturn:
        raise NotImplementedError(
            f"Config.{name} needs an engine or a device that Sampan does not offer."
        )

    refuse.__doc__ = "Not offered: it needs another engine or device."
    return refuse


for _name in _HINTS.split():
    setattr(Config, _name, _hint)
for _name in _NOT_OFFERED.split():
    setattr(Config, _name, _refusal(_name))
