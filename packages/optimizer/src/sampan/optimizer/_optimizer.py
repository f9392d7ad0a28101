"""What all optimizers share: parameter groups, the learning rate, clipping, decay and state."""

from __future__ import annotations

import collections
import functools
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Any, NamedTuple, TypeAlias

from sampan.core import DType, Tensor, ops, unique_name
from sampan.core.ops.copying import overwrite
from sampan.core.places import using_device
from sampan.core.state import Dial, new_state, overridable, read_dial
from sampan.optimizer import _checkpoint, _checks
from sampan.optimizer._checkpoint import MASTER, Slot, State
from sampan.optimizer.clip import ClipGradBase, Pair
from sampan.optimizer.lr import LRScheduler
from sampan.optimizer.regularizer import L2Decay, WeightDecayRegularizer

Group: TypeAlias = dict[str, Any]
"""Parameters under "params", with the settings in which they differ from the optimizer."""

Parameters: TypeAlias = Iterable[Tensor] | Iterable[Group] | None
WeightDecay: TypeAlias = float | WeightDecayRegularizer | None


class Batch(NamedTuple):
    """Parameters of one dtype that are updated alike, with the coefficients that they share."""

    params: Sequence[Tensor]
    grads: Sequence[Tensor]
    states: Sequence[State]
    rate: Tensor
    l2: float
    decay: float | Tensor

    def slot(self, name: str) -> list[Tensor]:
        """Return each parameter's state of that name."""
        return [state[name] for state in self.states]


def _working_dtype(dtype: DType) -> DType:
    return DType.FLOAT32 if dtype.is_half else dtype


def _required(parameters: Collection[Tensor] | None) -> Collection[Tensor]:
    if not parameters:
        # AttributeError is what Paddle raises.
        raise AttributeError(
            "The optimizer has nothing to update, as parameters is None. "
            "Pass parameters=model.parameters() to the optimizer."
        )
    return parameters


@overridable
def gradient_pairs(
    loss: Tensor, parameters: Sequence[Tensor] | None, no_grad_set: Iterable[Tensor | str]
) -> list[Pair]:
    """Return each trainable parameter that has a gradient, with it."""
    skipped = {each if isinstance(each, str) else each.name for each in no_grad_set}
    return [
        (param, grad)
        for param in _required(parameters)
        if not param.stop_gradient and param.name not in skipped
        if (grad := param.grad) is not None
    ]


@overridable
def updating(anchor: Tensor | None, startup_program: Any) -> AbstractContextManager[list[Any]]:
    """Return the context for updates. A program lists in it the operators that they become."""
    return nullcontext([])


class Optimizer:
    """Updates parameters from their gradients.

    ``learning_rate`` is a number, a schedule or a tensor. A parameter's own
    ``optimize_attr["learning_rate"]`` scales it, and its ``regularizer`` replaces
    ``weight_decay``, where a number means `L2Decay`.

    ``parameters`` may be a list of groups: dicts with the parameters under "params", and any of the
    optimizer's settings. A group's "learning_rate" and "weight_decay" take the place of its
    parameters' own, so that rate is a scale too. Each group is clipped on its own.

    Half-precision parameters are updated in float32. With ``multi_precision`` that copy is kept, so
    that small steps add up. ``name`` becomes part of the keys of `state_dict`.
    """

    _multi_precision = False

    def __init__(
        self,
        learning_rate: float | LRScheduler | Tensor,
        parameters: Parameters = None,
        weight_decay: WeightDecay = None,
        grad_clip: ClipGradBase | None = None,
        name: str | None = None,
    ) -> None:
        self._learning_rate = (
            learning_rate
            if isinstance(learning_rate, (LRScheduler, Tensor))
            else _checks.real(self, "learning_rate", learning_rate)
        )
        self.regularization = self._as_regularizer(weight_decay)
        self._grad_clip = self._checked("grad_clip", grad_clip)
        self._name = name
        self._states: dict[Tensor, State] = {}
        self._dials: dict[DType, Dial] = {}
        self._param_groups: list[Group] = []
        self._group_numbers: dict[Tensor, int] = {}
        if parameters is not None:
            items = self._as_list(parameters)
            for group in items if items and isinstance(items[0], dict) else [{"params": items}]:
                self._add_param_group(group)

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

    def _add_param_group(self, group: Group) -> None:
        _checks.instance(self, "a parameter group", group, dict, "a dict")
        _checks.require(self, "a group's keys", list(group), "params" in group, "given 'params'")
        given = group["params"]
        params = [given] if isinstance(given, Tensor) else self._as_list(given)
        for param in params:
            _checks.instance(self, "a parameter", param, Tensor, "a Tensor")
            if param in self._group_numbers:
                raise ValueError(
                    f"{type(self).__name__}: {param.name} is in more than one parameter group."
                )
        # A tied weight may be listed twice, but is updated once.
        numbers = dict.fromkeys(params, len(self._param_groups))
        settings = {name: self._checked(name, value) for name, value in group.items()}
        self._param_groups.append({**settings, "params": list(numbers)})
        self._group_numbers.update(numbers)

    @property
    def _parameter_list(self) -> list[Tensor]:
        return list(self._group_numbers)

    def get_lr(self) -> float:
        """Return the learning rate that the next step will use."""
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

    def step(self) -> None:
        """Update each trainable parameter that has a gradient."""
        self.apply_gradients(
            [(p, p.grad) for p in _required(self._group_numbers) if not p.stop_gradient]
        )

    def clear_grad(self, set_to_zero: bool = True) -> None:
        """Set the gradients to zeros, or with ``set_to_zero=False`` to None."""
        for param in self._group_numbers:
            param.clear_gradient(set_to_zero)

    clear_gradients = clear_grad

    def zero_grad(self, set_to_none: bool = True) -> None:
        """Set the gradients to None, or with ``set_to_none=False`` to zeros."""
        self.clear_grad(not set_to_none)

    def backward(
        self,
        loss: Tensor,
        startup_program: Any = None,
        parameters: Iterable[Tensor] | None = None,
        no_grad_set: Iterable[Tensor | str] | None = None,
    ) -> list[Pair]:
        """Return the trainable parameters with their gradients.

        In dynamic mode, those are what ``loss.backward()`` left. A program gets a backward pass.

        ``parameters`` replaces the optimizer's, and ``no_grad_set`` has tensors or names to leave
        out. ``startup_program`` is where a static graph initialises the optimizer's state.
        """
        _checks.instance(self, "loss", loss, Tensor, "a Tensor")
        params = dict.fromkeys(self._as_list(parameters or self._parameter_list))
        return gradient_pairs(loss, list(params) or None, no_grad_set or ())

    def minimize(
        self,
        loss: Tensor,
        startup_program: Any = None,
        parameters: Iterable[Tensor] | None = None,
        no_grad_set: Iterable[Tensor | str] | None = None,
    ) -> tuple[list[Any], list[Pair]]:
        """Apply the gradients that `backward` finds, and return the new ops and those pairs."""
        pairs = self.backward(loss, startup_program, parameters, no_grad_set)
        with updating(loss, startup_program):
            return self.apply_gradients(pairs), pairs

    def apply_gradients(self, params_grads: Iterable[tuple[Tensor, Tensor | None]]) -> list[Any]:
        """Clip the gradients, add weight decay and update the parameters, all by calling ops.

        Return the ops that were appended to a static graph, of which eager execution has none.
        """
        # A parameter in no group takes the optimizer's own settings.
        groups, numbers = [*self._param_groups, {}], self._group_numbers
        members: dict[int, list[Pair]] = collections.defaultdict(list)
        for param, grad in params_grads:
            if grad is not None:
                members[numbers.get(param, -1)].append((param, grad))
        anchor = next((pairs[0][1] for pairs in members.values()), None)
        with updating(anchor, None) as appended:
            for number, pairs in members.items():
                group = groups[number]
                for settings, batch in self._batches(self._clipped(pairs, group), group).items():
                    self._apply(batch, group, *settings)
        return appended

    def _clipped(self, pairs: list[Pair], group: Group) -> list[Pair]:
        clip = group.get("grad_clip", self._grad_clip)
        return pairs if clip is None else clip(pairs)

    def _batches(self, pairs: list[Pair], group: Group) -> dict[tuple[Any, ...], list[Pair]]:
        """Sort the pairs by what `_apply` takes, and add the penalties that no update folds in."""
        batches: dict[tuple[Any, ...], list[Pair]] = collections.defaultdict(list)
        shared = self._group_regularizer(group)
        for param, grad in pairs:
            regularizer = shared or getattr(param, "regularizer", None) or self.regularization
            l2 = 0.0
            if isinstance(regularizer, L2Decay) and type(regularizer).__call__ is L2Decay.__call__:
                l2 = regularizer._coeff
            elif regularizer is not None:
                grad = grad + regularizer(param.detach())
            scale, decay = self._rate_scale(param, group), self._decay(param, group)
            batches[param.dtype, scale, l2, decay].append((param, grad))
        return batches

    def _group_regularizer(self, group: Group) -> WeightDecayRegularizer | None:
        return self._as_regularizer(group.get("weight_decay"))

    def _rate_scale(self, param: Tensor, group: Group) -> float:
        settings = group if "learning_rate" in group else getattr(param, "optimize_attr", group)
        scale: float = settings.get("learning_rate", 1.0)
        return scale

    def _decay(self, param: Tensor, group: Group) -> float | Tensor:
        """Return the weight decay that bypasses the gradient."""
        return 0.0

    def _apply(
        self,
        pairs: list[Pair],
        group: Group,
        dtype: DType,
        scale: float,
        l2: float,
        decay: float | Tensor,
    ) -> None:
        params, grads = zip(*pairs, strict=True)
        known = self._states
        states = [known[p] if p in known else self._start(p, group) for p in params]
        rate = self._rate(_working_dtype(dtype))
        batch = Batch(params, grads, states, rate if scale == 1 else rate * scale, l2, decay)
        if not dtype.is_half:
            self._update(batch, group)
            return
        wide = [
            state[MASTER] if MASTER in state else param.detach().astype(DType.FLOAT32)
            for param, state in zip(params, states, strict=True)
        ]
        grads = tuple(grad.astype(DType.FLOAT32) for grad in grads)
        self._update(batch._replace(params=wide, grads=grads), group)
        for param, value in zip(params, wide, strict=True):
            overwrite(param, value.astype(dtype))

    def _update(self, batch: Batch, group: Group) -> None:
        """Run the update op. Being one call, an interrupt never parts a weight from its state."""
        raise NotImplementedError(f"{type(self).__name__} must define step.")

    def _slots(self, group: Group) -> dict[str, Slot]:
        """Describe the state that each parameter of ``group`` has, under Paddle's names."""
        return {}

    def _rate(self, dtype: DType) -> Tensor:
        rate = self._learning_rate
        if isinstance(rate, Tensor):
            return rate.detach().reshape([]).astype(dtype)
        if dtype not in self._dials:
            self._dials[dtype] = Dial(self.get_lr, dtype)
        return read_dial(self._dials[dtype])

    def _has_master(self, param: Tensor) -> bool:
        return self._multi_precision and param.dtype.is_half

    def _stem(self, param: Tensor, slot: str) -> str:
        """Return Paddle's name for a parameter's state, without the number at its end."""
        master = f"{MASTER}_0" if self._has_master(param) and slot != MASTER else None
        label = None if slot == MASTER else self._name
        return "_".join(filter(None, [param.name, master, label, slot]))

    def _start(self, param: Tensor, group: Group) -> State:
        """Give ``param`` the state of one that has never been updated."""
        if not param.dtype.is_floating_point:
            raise TypeError(
                f"{type(self).__name__}: {param.name} has dtype {param.dtype.label}, but a "
                "parameter must be floating-point."
            )
        dtype = _working_dtype(param.dtype)
        makers: dict[str, Callable[[], Tensor]] = {
            name: functools.partial(
                ops.full, slot.shape_for(param), slot.initial, slot.dtype or dtype
            )
            for name, slot in self._slots(group).items()
        }
        if self._has_master(param):
            makers[MASTER] = lambda: param.detach().astype(dtype)
        with using_device(param.place):
            state = {
                slot: new_state(unique_name.generate(self._stem(param, slot)), make)
                for slot, make in makers.items()
            }
        self._states[param] = state
        return state

    def state_dict(self) -> dict[str, Any]:
        """Return the schedule's state and the live tensors, keyed by the parameters' names."""
        result = _checkpoint.write(self._states, self._stem)
        if isinstance(self._learning_rate, LRScheduler):
            result["LR_Scheduler"] = self._learning_rate.state_dict()
        return result

    def set_state_dict(self, state_dict: Mapping[str, Any]) -> None:
        """Copy in what `state_dict` returned, as tensors or arrays, or raise and change nothing.

        A parameter that has no entries starts afresh.
        """
        _checks.instance("set_state_dict", "state_dict", state_dict, Mapping, "a dict")
        groups: dict[Tensor, Group] = {param: {} for param in self._states}
        groups.update((p, self._param_groups[number]) for p, number in self._group_numbers.items())
        slots = {param: self._slots(group) for param, group in groups.items()}
        loaded = _checkpoint.read(state_dict, slots, self._stem, self._has_master)
        if isinstance(self._learning_rate, LRScheduler):
            self._learning_rate._resume(state_dict.get("LR_Scheduler"))
        for param, values in loaded.items():
            state = self._states.get(param) or self._start(param, groups[param])
            for name, tensor in state.items():
                overwrite(tensor, values.get(name, param.detach()).astype(tensor.dtype))
        self._states = {param: self._states[param] for param in loaded}

    load_state_dict = set_state_dict
