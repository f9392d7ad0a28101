"""Runs the batches of a Model that was made in static mode."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from sampan import static, trainer
from sampan.core import Tensor, enable_grad, ops, to_tensor
from sampan.core.arguments import as_list
from sampan.core.dispatch.modes import using_mode
from sampan.inference.model_io import save_inference_model
from sampan.io.atomic.save import PathLike
from sampan.nn import amp
from sampan.optimizer.lr import LRScheduler
from sampan.static import InputSpec, Program, Variable
from sampan.static.static_mode import recording_into

_SCHEDULE = "LR_Scheduler"


class _Step(NamedTuple):
    """The program for one kind of batch."""

    program: Program
    feeds: list[Variable]
    # The outputs when predicting. Otherwise the losses, and then what each metric computes.
    fetches: list[list[Any]]


class Programs:
    """Builds a program for each kind of batch when the first one comes.

    Each is a clone of the program in which the network was made, so all share its parameters.
    """

    def __init__(self, model: trainer.Model) -> None:
        self._model, self._executor = model, static.Executor()
        self._main, self._startup = static.default_main_program(), static.default_startup_program()
        self._steps: dict[tuple[Any, ...], _Step] = {}
        self._inputs: list[InputSpec] = []
        # A loaded optimizer's state, until there is a program that has its variables.
        self._pending: dict[str, Any] = {}

    def _initialize(self) -> None:
        """Give first values to the state that has none, and keep what was loaded or trained."""
        scope = static.global_scope()
        slots = {name: scope.find_var(name) for name in self._startup._initializes}
        if new := [name for name, slot in slots.items() if not (slot and slot.is_initialized())]:
            self._executor.run(self._startup._prune(new))

    def _build(self, mode: str, inputs: Sequence[InputSpec], labels: Sequence[InputSpec]) -> _Step:
        model, program = self._model, self._main.clone()
        if mode == "train" and (model._optimizer is None or model._loss is None):
            raise RuntimeError("Training needs an optimizer and a loss. Call prepare first.")
        model.network.train() if mode == "train" else model.network.eval()
        with static.program_guard(program, self._startup), recording_into(program), enable_grad():
            feeds = [
                static.data(spec.name or f"model_input_{at}", spec.shape, spec.dtype)
                for at, spec in enumerate([*inputs, *labels])
            ]
            with amp.auto_cast(**model._auto_cast_options):
                outputs = as_list(model.network(*feeds[: len(inputs)]))
            if mode == "predict":
                return _Step(program, feeds, [outputs])
            both = outputs + feeds[len(inputs) :]
            losses = as_list(model._loss(*both)) if model._loss else []
            states = [as_list(metric.compute(*both)) for metric in model._metrics]
            if mode == "train" and model._optimizer is not None:
                if model._scaler.is_enable():
                    raise NotImplementedError("Model: scaling the loss needs dynamic mode.")
                model._optimizer.minimize(losses[0] if len(losses) == 1 else ops.add_n(losses))
        return _Step(program, feeds, [losses, *states])

    def _step(self, mode: str, inputs: list[InputSpec], labels: list[InputSpec]) -> _Step:
        model, self._inputs = self._model, inputs
        layouts = ((*spec.shape, spec.dtype) for spec in inputs + labels)
        key = mode, model._optimizer, model._loss, *model._metrics, *layouts
        if key not in self._steps:
            self._steps[key] = self._build(mode, inputs, labels)
            self._initialize()
        if mode == "train" and self._pending:
            self._steps[key].program.set_state_dict(self._pending)
            self._pending = {}
        return self._steps[key]

    def run(self, mode: str, inputs: Any, labels: Any) -> Any:
        """Run a batch in the mode "train", "eval" or "predict", and return what Model does."""
        model = self._model
        with using_mode(None):
            xs, ys = ([_tensor(x) for x in as_list(given)] for given in (inputs, labels))
            step = self._step(mode, _specs(model._inputs, xs), _specs(model._labels, ys))
            feed = {v.name: x.astype(v.dtype) for v, x in zip(step.feeds, xs + ys, strict=True)}
        wanted = [x for group in step.fetches for x in group]
        arrays = iter(self._executor.run(step.program, feed, wanted))
        first, *states = ([next(arrays) for _ in group] for group in step.fetches)
        return first if mode == "predict" else model._report(first, states)

    def weights(self) -> dict[str, Tensor]:
        """Return the values of the network's ``state_dict``."""
        self._initialize()
        return {key: _held(x) for key, x in self._model.network.state_dict().items()}

    def _schedule(self) -> LRScheduler | None:
        rate = getattr(self._model._optimizer, "_learning_rate", None)
        return rate if isinstance(rate, LRScheduler) else None

    def optimizer_state(self) -> dict[str, Any]:
        """Return the values of the variables that training added, and the schedule's state."""
        trained = (step.program for key, step in self._steps.items() if key[0] == "train")
        added = (x for program in trained for x in program.list_vars() if x.persistable)
        block = self._main.global_block()
        state = {x.name: _held(x) for x in added if not block.has_var(x.name)} | self._pending
        schedule = self._schedule()
        return state if schedule is None else {**state, _SCHEDULE: schedule.state_dict()}

    def restore(self, weights: Mapping[str, Any], optimizer_state: Any) -> None:
        """Undo `weights`, and `optimizer_state` unless that is None."""
        held, state = self.weights(), dict(optimizer_state or {})
        if (saved := state.pop(_SCHEDULE, None)) and (schedule := self._schedule()) is not None:
            schedule.set_state_dict(saved)
        with using_mode(None):
            for key, value in weights.items():
                held[key].set_value(value)
        self._pending = state

    def export(self, path: PathLike) -> None:
        """Save the program that predicts."""
        if not (inputs := self._model._inputs or self._inputs):
            raise RuntimeError(
                "save: the inputs are not known. Give Model inputs, or run it first."
            )
        program, feeds, (outputs,) = self._step("predict", inputs, [])
        save_inference_model(path, feeds, outputs, program=program)


def _held(x: Any) -> Tensor:
    tensor: Tensor = x.get_value()._tensor if isinstance(x, Variable) else x
    return tensor


def _tensor(x: Any) -> Tensor:
    return x if isinstance(x, Tensor) else to_tensor(np.asarray(x))


def _specs(declared: list[InputSpec], batch: Iterable[Tensor]) -> list[InputSpec]:
    """Return what was declared for the fields of a batch, or else what they look like."""
    seen = [InputSpec([None, *x.shape[1:]][: x.ndim], x.dtype) for x in batch]
    if declared and seen and len(declared) != len(seen):
        raise ValueError(f"Model: a batch has {len(seen)} fields where {declared} was declared.")
    return (declared or seen) if seen else []
