"""An optimizer's settings, and the groups of parameters that may replace them."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Mapping
from typing import Any, TypeAlias

from sampan.core import DType, Parameter, Tensor
from sampan.core.state import HostScalar, read_host_scalar
from sampan.optimizer import _checks
from sampan.optimizer.clip import ClipGradBase
from sampan.optimizer.lr import LRScheduler
from sampan.optimizer.regularizer import L2Decay, WeightDecayRegularizer

Group: TypeAlias = dict[str, Any]
"""Parameters under "params", with their settings. One that is absent is the optimizer's."""

Parameters: TypeAlias = Iterable[Tensor] | Iterable[Group] | None
WeightDecay: TypeAlias = float | WeightDecayRegularizer | None

_TENSORS = frozenset([Parameter, Tensor])


def _members(item: Tensor | Group) -> Iterable[Tensor]:
    params = item["params"] if isinstance(item, dict) else item
    return (params,) if isinstance(params, Tensor) else params


def has_groups(items: Iterable[Tensor | Group]) -> bool:
    """Return whether a list of parameters has a group in it."""
    kinds = set(map(type, items))
    return not kinds <= _TENSORS and any(issubclass(kind, dict) for kind in kinds)


def flatten(items: Iterable[Tensor | Group]) -> list[Tensor]:
    """Return the parameters in a list of parameters or of groups."""
    params: list[Any] = list(items)
    if not has_groups(params):
        return params
    return [param for item in params for param in _members(item)]


def require_parameters(parameters: Collection[Tensor] | None) -> Collection[Tensor]:
    """Return the parameters, or raise if there are none."""
    if not parameters:
        # AttributeError is what Paddle raises.
        raise AttributeError(
            "The optimizer has nothing to update, as parameters is None. "
            "Pass parameters=model.parameters() to the optimizer."
        )
    return parameters


class ParamGroupsMixin:
    """Holds the parameters, the learning rate and the other settings.

    ``_param_groups`` lists what the optimizer was given, parameters or groups. Programs edit it, so
    nothing that follows from it is kept.
    """

    _setting_names: tuple[str, ...] = ()

    def __init__(
        self,
        learning_rate: float | LRScheduler | Tensor,
        parameters: Parameters,
        weight_decay: WeightDecay,
        grad_clip: ClipGradBase | None,
    ) -> None:
        self._learning_rate = (
            learning_rate
            if isinstance(learning_rate, (LRScheduler, Tensor))
            else _checks.real(self, "learning_rate", learning_rate)
        )
        self.regularization = self._as_regularizer(weight_decay)
        self._grad_clip = self._checked("grad_clip", grad_clip)
        self._lr_scalars: dict[DType, HostScalar] = {}
        self._default_dict = {
            "weight_decay": self.regularization,
            "grad_clip": self._grad_clip,
            **{name: getattr(self, f"_{name}") for name in self._setting_names},
        }
        self._param_groups: list[Any] = []
        items = [] if parameters is None else self._as_list(parameters)
        if items and isinstance(items[0], dict):
            for group in items:
                self._add_param_group(group)
        else:
            self._param_groups = self._as_tensors(items)

    @property
    def _parameter_list(self) -> list[Any]:
        return self._param_groups

    @_parameter_list.setter
    def _parameter_list(self, items: Iterable[Any] | None) -> None:
        self._param_groups = items if isinstance(items, list) else list(items or ())

    def _configure(self, **settings: Any) -> None:
        """Keep settings of the rule, which a group may replace, as ``_name``."""
        self._setting_names += tuple(settings)
        for name, value in settings.items():
            setattr(self, f"_{name}", self._checked(name, value))

    def _checked(self, name: str, value: Any) -> Any:
        """Return a setting, of the optimizer or of a group, or raise if it is not valid."""
        if name == "learning_rate":
            return _checks.real(self, "a group's learning_rate", value)
        if name == "grad_clip" and value is not None:
            return _checks.instance(self, name, value, Callable, "a ClipGradBy... object")
        if name == "weight_decay":
            self._as_regularizer(value)
        return value

    def _as_regularizer(self, weight_decay: WeightDecay) -> WeightDecayRegularizer | None:
        if weight_decay is None or isinstance(weight_decay, WeightDecayRegularizer):
            return weight_decay
        return L2Decay(_checks.real(self, "weight_decay", weight_decay))

    def _as_list(self, parameters: Any) -> list[Any]:
        if isinstance(parameters, (Tensor, Mapping)) or not isinstance(parameters, Iterable):
            raise TypeError(
                f"{type(self).__name__}: parameters must be a list of tensors or of groups, not "
                f"{type(parameters).__name__}."
            )
        return list(parameters)

    def _as_tensors(self, given: Any) -> list[Tensor]:
        params = [given] if isinstance(given, Tensor) else self._as_list(given)
        return [_checks.instance(self, "a parameter", each, Tensor, "a Tensor") for each in params]

    def _add_param_group(self, param_group: Group) -> None:
        _checks.instance(self, "a parameter group", param_group, dict, "a dict")
        keys = list(param_group)
        _checks.require(self, "a group's keys", keys, "params" in keys, "given 'params'")
        params, known = self._as_tensors(param_group["params"]), set(flatten(self._param_groups))
        for param in params:
            if param in known:
                raise ValueError(
                    f"{type(self).__name__}: {param.name} is in more than one parameter group."
                )
        group = {name: self._checked(name, value) for name, value in param_group.items()}
        group = {"params": None, **self._default_dict, **group} | {"params": params}
        for param in params:
            own = vars(param).setdefault("optimize_attr", {})
            own["learning_rate"] = group.get("learning_rate", 1.0)
            self._assign_group_decay(param, group)
        self._param_groups.append(group)

    def _assign_group_decay(self, param: Tensor, group: Group) -> None:
        """Make a new group's weight decay that of its parameter."""
        vars(param)["regularizer"] = self._as_regularizer(group.get("weight_decay"))

    def _groups(self) -> dict[Tensor, Group]:
        """Return the group of each parameter that is in one."""
        groups = [item for item in self._param_groups if isinstance(item, dict)]
        return {param: group for group in groups for param in _members(group)}

    def get_lr(self) -> float:
        """Return the learning rate that the next step will use."""
        return self._next_rate()

    def _next_rate(self) -> float:
        rate = self._learning_rate
        return float(rate() if isinstance(rate, LRScheduler) else rate)

    def set_lr(self, value: float) -> None:
        """Change the learning rate, unless a schedule decides it."""
        rate = _checks.real("set_lr", "value", value)
        if isinstance(self._learning_rate, LRScheduler):
            raise RuntimeError(
                f"set_lr: the learning rate follows a {type(self._learning_rate).__name__}, so it "
                "cannot be set. Use set_lr_scheduler."
            )
        self._learning_rate = rate

    def set_lr_scheduler(self, scheduler: LRScheduler) -> None:
        """Take the learning rate from ``scheduler`` from now on."""
        self._learning_rate = _checks.instance(
            "set_lr_scheduler", "scheduler", scheduler, LRScheduler, "an LRScheduler"
        )

    def _rate(self, dtype: DType) -> Tensor:
        rate = self._learning_rate
        if isinstance(rate, Tensor):
            return rate.detach().reshape([]).astype(dtype)
        if dtype not in self._lr_scalars:
            self._lr_scalars[dtype] = HostScalar(self._next_rate, dtype)
        return read_host_scalar(self._lr_scalars[dtype])
