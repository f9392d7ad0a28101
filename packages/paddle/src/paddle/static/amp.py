"""Mixed precision for programs, by way of their optimizer."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Iterable, Iterator
from typing import Any

from paddle import _lazy
from sampan import static
from sampan.core import DType, Tensor
from sampan.core.dispatch.op import registered_ops
from sampan.core.dtypes import DTypeLike
from sampan.core.flags import mixes_precision
from sampan.nn.amp import Policy
from sampan.optimizer.clip import Pair
from sampan.optimizer.grad_scaler import LossScale
from sampan.optimizer.optimizer import updating
from sampan.static.amp import cast_program
from sampan.static.static_mode import program_of

__all__ = [
    "AutoMixedPrecisionLists",
    "CustomOpLists",
    "OptimizerWithMixedPrecision",
    "decorate",
    "fp16_guard",
]


class AutoMixedPrecisionLists:
    """Op types to add to those in half precision, and op types and variables to keep out."""

    def __init__(
        self,
        custom_white_list: Iterable[str] | None = None,
        custom_black_list: Iterable[str] | None = None,
        custom_black_varnames: Iterable[str] | None = None,
        dtype: DTypeLike = "float16",
    ) -> None:
        policy = Policy.of(dtype, "O1", custom_white_list, custom_black_list)
        chosen = {name: policy.dtype_for(op) for name, op in registered_ops().items()}
        self.black_list = {name for name in chosen if chosen[name] is DType.FLOAT32}
        self.black_list |= policy.black_list
        self.white_list = {name for name in chosen if chosen[name] is policy.dtype}
        self.white_list |= policy.white_list - policy.black_list
        self.black_varnames = set(custom_black_varnames or ())


CustomOpLists = AutoMixedPrecisionLists


class OptimizerWithMixedPrecision:
    """Casts the forward pass, scales the loss, and skips the steps whose gradients overflow."""

    def __init__(
        self, optimizer: Any, lists: AutoMixedPrecisionLists, policy: Policy | None, *scaling: Any
    ) -> None:
        self._optimizer, self._lists, self._policy = optimizer, lists, policy
        self._new_scale = functools.partial(LossScale, *scaling)

    def __getattr__(self, name: str) -> Any:
        if name in ("_scale", "_scaled_loss"):
            raise AttributeError("There is no loss scaling until minimize or backward is called.")
        return getattr(vars(self).get("_optimizer"), name)

    def get_loss_scaling(self) -> Tensor:
        """Return the variable that holds the loss's factor."""
        return self._scale.factor

    def get_scaled_loss(self) -> Tensor:
        """Return the loss times its factor."""
        return self._scaled_loss

    def amp_init(self, place: Any, *_: Any, **__: Any) -> None:
        """Do nothing: parameters stay in float32, so none is left to convert."""

    def backward(
        self, loss: Tensor, startup_program: static.Program | None = None, *args: Any, **kwargs: Any
    ) -> list[Pair]:
        """Append the backward pass, and return the parameters with their scaled gradients."""
        if not isinstance(loss, static.Variable):
            raise TypeError("This optimizer is for programs. In dynamic mode, use GradScaler.")
        program, lists = program_of(loss), self._lists
        if self._policy is not None and mixes_precision():
            cast_program(program, self._policy.dtype, lists.white_list, lists.black_varnames)
        with static.program_guard(program, startup_program):
            self._scale = self._new_scale()
            self._scaled_loss = self._scale.scaled(loss)
        return list(self._optimizer.backward(self._scaled_loss, startup_program, *args, **kwargs))

    def apply_gradients(self, params_grads: Iterable[Pair]) -> list[Any]:
        """Append the update for what `backward` returned, and return its operators."""
        scaled = dict(params_grads)
        with updating(self._scaled_loss, None) as appended:
            grads, are_finite = self._scale.unscaled(list(scaled.values()))

            def step() -> None:
                self._optimizer.apply_gradients(list(zip(scaled, grads, strict=True)))

            static.cond(are_finite, step)
            self._scale.update(are_finite)
        return appended

    def minimize(
        self, loss: Tensor, startup_program: static.Program | None = None, *args: Any, **kwargs: Any
    ) -> tuple[list[Any], list[Pair]]:
        """Do `backward` and `apply_gradients`, and return what each did."""
        pairs = self.backward(loss, startup_program, *args, **kwargs)
        with static.program_guard(program_of(loss), startup_program):
            return self.apply_gradients(pairs), pairs


def decorate(
    optimizer: Any,
    amp_lists: AutoMixedPrecisionLists | None = None,
    init_loss_scaling: float = 2**15,
    incr_every_n_steps: int = 1000,
    decr_every_n_nan_or_inf: int = 2,
    incr_ratio: float = 2.0,
    decr_ratio: float = 0.8,
    use_dynamic_loss_scaling: bool | None = True,
    use_pure_fp16: bool = False,
    use_fp16_guard: bool | None = None,
    use_bf16: bool = False,
    use_promote: bool = False,
    *,
    level: str = "O1",
    dtype: DTypeLike = "float16",
    master_weight: bool | None = None,
    master_grad: bool = False,
    use_amp_guard: bool = False,
) -> OptimizerWithMixedPrecision:
    """Wrap ``optimizer`` so that it trains in mixed precision, or at level "O0" only scales.

    Just the white list computes in ``dtype``, and variables stay in float32. So the arguments that
    would narrow more of the program, or keep float32 copies of it, are hints that do nothing.
    """
    policy = Policy.of("bfloat16" if use_bf16 else dtype, level)
    return OptimizerWithMixedPrecision(
        optimizer,
        amp_lists or AutoMixedPrecisionLists(),
        None if level.upper() == "O0" else policy,
        init_loss_scaling,
        incr_ratio,
        decr_ratio,
        incr_every_n_steps,
        decr_every_n_nan_or_inf,
        use_dynamic_loss_scaling is not False,
    )


@contextlib.contextmanager
def fp16_guard() -> Iterator[None]:
    """Label the block's operators as fit for half precision, which is a hint."""
    with static.name_scope("__use_fp16__"):
        yield


__getattr__, __dir__ = _lazy.attach(__name__)
