"""A network with its loss, its optimizer and its metrics."""

from __future__ import annotations

import contextlib
import inspect
import itertools
import os
import warnings
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from sampan import io
from sampan.core import DenseTensor, Parameter, Tensor, no_grad, ops, to_tensor
from sampan.core.arguments import as_list
from sampan.core.pytree import tree_leaves
from sampan.core.ranks import launched_rank
from sampan.dataloader import DataLoader, Dataset, DistributedBatchSampler, IterableDataset
from sampan.io.atomic.save import PathLike
from sampan.kernels import _native
from sampan.nn import Layer, amp
from sampan.optimizer import Optimizer
from sampan.optimizer.grad_scaler import GradScaler
from sampan.trainer._summary import summary
from sampan.trainer.callbacks import Callback, Logs, LRScheduler, ModelCheckpoint, ProgBarLogger
from sampan.trainer.metrics import Metric

_AUTO_CAST_KEYS = ("level", "dtype", "custom_white_list", "custom_black_list")


def _tensors(given: Any) -> list[Tensor]:
    return [x if isinstance(x, Tensor) else to_tensor(x) for x in as_list(given)]


def _loader(
    data: Any, batch_size: int, workers: int, shuffle: bool = False, drop_last: bool = False
) -> Any:
    if not isinstance(data, Dataset):
        return data
    if isinstance(data, IterableDataset):
        return DataLoader(data, batch_size=batch_size, drop_last=drop_last, num_workers=workers)
    sampler = DistributedBatchSampler(data, batch_size, shuffle=shuffle, drop_last=drop_last)
    return DataLoader(data, batch_sampler=sampler, num_workers=workers)


def _length(loader: Any) -> int | None:
    with contextlib.suppress(TypeError):
        return len(loader)
    return None


@io.consistent
def _read_checkpoint(prefix: str, optional: Sequence[str]) -> dict[str, Any]:
    found = [suffix for suffix in optional if io.is_saved(prefix + suffix)]
    return {suffix: io.load(prefix + suffix) for suffix in (".pdparams", *found)}


class Model:
    """Trains and evaluates ``network``. ``inputs`` and ``labels`` describe a batch's fields.

    Without them, the last field of a batch is the label.
    """

    def __init__(self, network: Layer, inputs: Any = None, labels: Any = None) -> None:
        if _native.get_mode() is not None:
            self._use_programs()
        self.network = self._replica = network
        self._inputs = list(inputs.values()) if isinstance(inputs, Mapping) else as_list(inputs)
        self._labels, self._last_inputs = as_list(labels), list[Tensor]()
        self.stop_training = False
        self.prepare()

    def prepare(
        self,
        optimizer: Optimizer | None = None,
        loss: Callable[..., Any] | None = None,
        metrics: Metric | Sequence[Metric] | None = None,
        amp_configs: str | Mapping[str, Any] | None = None,
    ) -> None:
        """Choose how to train.

        ``amp_configs`` is a level, or settings of auto_cast and GradScaler.
        """
        if loss is not None and not callable(loss):
            raise TypeError(
                f"prepare: loss must be a Layer or a function, not {type(loss).__name__}."
            )
        if not all(isinstance(each, Metric) for each in as_list(metrics)):
            raise TypeError(f"prepare: metrics must be Metrics, not {metrics!r:.200}.")
        self._optimizer, self._loss, self._metrics = optimizer, loss, as_list(metrics)
        given = {"level": amp_configs} if isinstance(amp_configs, str) else dict(amp_configs or {})
        self._auto_cast_options: dict[str, Any] = {
            name: given.pop(name) for name in _AUTO_CAST_KEYS if name in given
        }
        is_mixed = amp_configs is not None and self._auto_cast_options.get("level") != "O0"
        self._auto_cast_options["enable"], self._scaler = is_mixed, GradScaler(is_mixed, **given)
        if self._auto_cast_options.get("level") == "O2":
            amp.decorate(
                self.network, optimizer, "O2", self._auto_cast_options.get("dtype", "float16")
            )
        if optimizer is not None and launched_rank()[1] > 1:
            self._replica = self._replicated(self.network)

    # `paddle.Model` has these four, which need packages that this one does not.

    def _use_programs(self) -> None:
        raise NotImplementedError("Training in static mode needs paddle.Model.")

    def _replicated(self, network: Layer) -> Layer:
        raise NotImplementedError("Training across ranks needs paddle.Model.")

    def _gathered(self, item: Any) -> list[Any]:
        raise NotImplementedError("Evaluating across ranks needs paddle.Model.")

    def _export(self, path: PathLike, specs: list[Any]) -> None:
        raise NotImplementedError("Saving for inference needs paddle.Model.")

    def parameters(self, include_sublayers: bool = True) -> list[Parameter]:
        """Return the network's parameters."""
        return self.network.parameters(include_sublayers)

    def _forward(
        self, network: Layer, is_training: bool, inputs: Any, labels: Any
    ) -> tuple[list[Any], list[Any]]:
        """Return the outputs followed by the labels, and the losses."""
        network.train() if is_training else network.eval()
        self._last_inputs = _tensors(inputs)
        with (
            amp.auto_cast(**self._auto_cast_options)
            if self._auto_cast_options["enable"]
            else contextlib.nullcontext()
        ):
            outputs_and_labels = as_list(network(*self._last_inputs)) + _tensors(labels)
        return outputs_and_labels, as_list(
            self._loss(*outputs_and_labels)
        ) if self._loss and labels is not None else []

    def _score(self, outputs_and_labels: list[Any], losses: list[Tensor]) -> Any:
        states = [as_list(metric.compute(*outputs_and_labels)) for metric in self._metrics]
        return self._report(losses, states)

    def _report(self, losses: list[Any], states: list[list[Any]]) -> Any:
        """Update each metric with what its ``compute`` gave, and return the losses and scores."""
        scores = [
            metric.update(*map(np.asarray, state))
            for metric, state in zip(self._metrics, states, strict=True)
        ]
        numbers = [float(loss.item()) if loss.size == 1 else np.asarray(loss) for loss in losses]
        return (numbers, scores) if numbers and scores else numbers or scores

    def train_batch(self, inputs: Any, labels: Any = None, update: bool = True) -> Any:
        """Add a batch's gradients, and step if ``update``. Return the losses, and any scores."""
        if self._optimizer is None or self._loss is None:
            raise RuntimeError("Training needs an optimizer and a loss. Call prepare first.")
        outputs_and_labels, losses = self._forward(self._replica, True, inputs, as_list(labels))
        self._scaler.scale(losses[0] if len(losses) == 1 else ops.add_n(losses)).backward()
        if update:
            self._scaler.step(self._optimizer)
            self._scaler.update()
            self._optimizer.clear_grad()
        return self._score(outputs_and_labels, losses)

    @no_grad()
    def eval_batch(self, inputs: Any, labels: Any = None) -> Any:
        """Return a batch's losses and scores."""
        return self._score(*self._forward(self.network, False, inputs, as_list(labels)))

    @no_grad()
    def predict_batch(self, inputs: Any) -> list[Any]:
        """Return a batch's outputs as arrays."""
        return [x.numpy() for x in self._forward(self.network, False, inputs, None)[0]]

    def _split_batch(self, batch: Any) -> tuple[list[Any], list[Any]]:
        fields = [x._tensor if isinstance(x, DenseTensor) else x for x in tree_leaves(batch)]
        count = len(self._inputs) or max(len(fields) - (len(self._labels) or 1), 1)
        return fields[:count], fields[count:]

    def _log_names(self) -> list[str]:
        return ["loss"] * bool(self._loss) + [
            n for each in self._metrics for n in as_list(each.name())
        ]

    def _callbacks(
        self, given: Any, log_freq: int, verbose: int, *defaults: Callback, **params: Any
    ) -> Callable[..., None]:
        """Return a function that calls one method of every callback."""
        listed = as_list(given)
        usual = [
            each
            for each in (ProgBarLogger(log_freq, verbose), *defaults)
            if not any(isinstance(c, type(each)) for c in listed)
        ]
        # A checkpoint comes last, to hold what the others have changed.
        callbacks = sorted([*usual, *listed], key=lambda each: isinstance(each, ModelCheckpoint))
        for each in callbacks:
            each.set_model(self)
            each.set_params({**params, "verbose": verbose, "metrics": self._log_names()})

        def notify(event: str, *arguments: Any) -> None:
            for each in callbacks:
                getattr(each, f"on_{event}")(*arguments)

        return notify

    def _run_one_epoch(
        self,
        mode: str,
        batches: Iterable[Any],
        notify: Callable[..., None],
        run: Callable[..., Any],
    ) -> Logs:
        """Call ``run(step, inputs, labels)`` on each batch, and return the last logs."""
        logs: Logs = {}
        for metric in self._metrics:
            metric.reset()
        for step, batch in enumerate(batches):
            notify(f"{mode}_batch_begin", step, logs)
            inputs, labels = self._split_batch(batch)
            result = run(step, inputs, labels)
            if mode != "predict":
                losses = [result[0] if self._metrics else result] * bool(self._loss)
                scores = [score for each in self._metrics for score in as_list(each.accumulate())]
                logs |= zip(self._log_names(), losses + scores, strict=True)
            logs |= {"step": step, "batch_size": len(inputs[0])}
            notify(f"{mode}_batch_end", step, logs)
        return logs

    def fit(
        self,
        train_data: Any = None,
        eval_data: Any = None,
        batch_size: int | Sequence[int] = 1,
        epochs: int = 1,
        eval_freq: int = 1,
        log_freq: int = 10,
        save_dir: str | None = None,
        save_freq: int = 1,
        verbose: int = 2,
        drop_last: bool = False,
        shuffle: bool = True,
        num_workers: int = 0,
        callbacks: Callback | Sequence[Callback] | None = None,
        accumulate_grad_batches: int = 1,
        num_iters: int | None = None,
    ) -> None:
        """Train on a Dataset or a loader for ``epochs``, or else for ``num_iters`` batches.

        ``batch_size`` may be a pair, for training and for evaluation.
        """
        if train_data is None:
            raise ValueError("fit: train_data must be given.")
        sizes = as_list(batch_size)
        loader = _loader(train_data, sizes[0], num_workers, shuffle, drop_last)
        steps, left = _length(loader), num_iters
        if num_iters is not None and steps:
            epochs, steps = -(-num_iters // steps), min(steps, num_iters)
        usual = ModelCheckpoint(save_freq, save_dir), LRScheduler()
        notify = self._callbacks(
            callbacks,
            log_freq,
            verbose,
            *usual,
            epochs=epochs,
            steps=steps,
            save_dir=save_dir,
            batch_size=sizes[0],
        )

        def train(step: int, inputs: Any, labels: Any) -> Any:
            is_due = (step + 1) % accumulate_grad_batches == 0 or step + 1 == steps
            return self.train_batch(inputs, labels, is_due)

        self.stop_training, logs = False, Logs()
        notify("train_begin", logs)
        for epoch in range(epochs):
            notify("epoch_begin", epoch, {})
            logs = self._run_one_epoch("train", itertools.islice(loader, left), notify, train)
            notify("epoch_end", epoch, logs)
            if eval_data is not None and epoch % eval_freq == 0:
                self._evaluate(_loader(eval_data, sizes[-1], num_workers), notify, None)
            left = left and left - logs.get("step", -1) - 1
            if self.stop_training or left == 0:
                break
        notify("train_end", logs)

    def _evaluate(self, loader: Any, notify: Callable[..., None], num_iters: int | None) -> Logs:
        notify("eval_begin", {"steps": num_iters or _length(loader), "metrics": self._log_names()})
        sampler, seen = getattr(loader, "batch_sampler", None), 0
        is_sharded = isinstance(sampler, DistributedBatchSampler) and launched_rank()[1] > 1

        @no_grad()
        def evaluate(step: int, inputs: Any, labels: Any) -> Any:
            nonlocal seen
            if not is_sharded:
                return self.eval_batch(inputs, labels)
            # Every rank scores every sample, less those repeated to make the shards equal.
            own = [x.numpy() for x in self._forward(self.network, False, inputs, labels)[0]]
            gathered = [
                to_tensor(np.concatenate(parts)[: len(loader.dataset) - seen])
                for parts in zip(*self._gathered(own), strict=True)
            ]
            seen += len(gathered[0])
            return self._score(gathered, as_list(self._loss and self._loss(*gathered)))

        logs = self._run_one_epoch("eval", itertools.islice(loader, num_iters), notify, evaluate)
        notify("eval_end", logs)
        return logs

    def evaluate(
        self,
        eval_data: Any,
        batch_size: int = 1,
        log_freq: int = 10,
        verbose: int = 2,
        num_workers: int = 0,
        callbacks: Callback | Sequence[Callback] | None = None,
        num_iters: int | None = None,
    ) -> Logs:
        """Return each metric over all samples and, as Paddle does, the last batch's loss."""
        loader = _loader(eval_data, batch_size, num_workers)
        logs = self._evaluate(loader, self._callbacks(callbacks, log_freq, verbose), num_iters)
        return {name: logs[name] for name in self._log_names() if name in logs}

    def predict(
        self,
        test_data: Any,
        batch_size: int = 1,
        num_workers: int = 0,
        stack_outputs: bool = False,
        verbose: int = 1,
        callbacks: Callback | Sequence[Callback] | None = None,
    ) -> list[Any]:
        """Return for each output its array from each batch, or with ``stack_outputs`` one array."""
        if isinstance(test_data, Dataset):
            test_data = DataLoader(test_data, batch_size=batch_size, num_workers=num_workers)
        notify, batches = self._callbacks(callbacks, 1, verbose), list[Any]()
        notify("predict_begin", {"steps": _length(test_data)})
        logs = self._run_one_epoch(
            "predict",
            test_data,
            notify,
            lambda _, x, y: batches.append(self.predict_batch(self._for_prediction(x, y))),
        )
        notify("predict_end", logs)
        return [
            np.concatenate(column) if stack_outputs else column
            for column in zip(*batches, strict=True)
        ]

    def _for_prediction(self, inputs: list[Any], rest: list[Any]) -> list[Any]:
        """Data for prediction may lack labels, so the network's parameters tell the inputs."""
        if self._inputs:
            return inputs
        parameters = inspect.signature(self.network.forward).parameters.values()
        required = sum(
            p.default is p.empty and p.kind <= p.POSITIONAL_OR_KEYWORD for p in parameters
        )
        return [*inputs, *rest][: max(required, len(inputs))]

    def save(self, path: PathLike, training: bool = True) -> None:
        """Save the weights and the optimizer under a prefix, or else a model for inference."""
        if launched_rank()[0] > 0:
            return
        if not training:
            return self._export(path, self._inputs or self._last_inputs)
        folder, stem = io.split_prefix(path)
        scaler = self._scaler if self._scaler.is_enable() else None
        parts = {
            ".pdparams": self._weights(),
            ".pdopt": self._optimizer_state() if self._optimizer is not None else None,
            ".pdscaler": scaler and scaler.state_dict(),
        }
        with io.atomic_files(folder) as files:
            for suffix, part in parts.items():
                if part is not None:
                    with files.open(stem + suffix) as file:
                        io.save(part, file)

    def _weights(self) -> Any:
        return self.network.state_dict()

    def _optimizer_state(self) -> Any:
        assert self._optimizer is not None
        return self._optimizer.state_dict()

    def _restore(self, weights: dict[str, Any], optimizer_state: Any) -> None:
        if self._optimizer is not None and optimizer_state is not None:
            self._optimizer.set_state_dict(optimizer_state)
        self.network.set_state_dict(self.network.state_dict() | weights)

    def load(
        self, path: PathLike, skip_mismatch: bool = False, reset_optimizer: bool = False
    ) -> None:
        """Load what `save` saved.

        A weight that is missing or does not fit is an error, or skipped.
        """
        prefix = os.fspath(path).removesuffix(".pdparams").removesuffix(".pdopt")
        saved = _read_checkpoint(prefix, () if reset_optimizer else (".pdopt", ".pdscaler"))
        weights, fitting = saved[".pdparams"], {}
        for key, own in self.network.state_dict().items():
            if key in weights and weights[key].shape == own.shape:
                fitting[key] = weights[key]
                continue
            found = f"has shape {weights[key].shape}" if key in weights else "is missing"
            reason = f"load: {key} has shape {own.shape}, but {found} in {prefix}.pdparams."
            if not skip_mismatch:
                raise ValueError(reason)
            warnings.warn(reason, stacklevel=2)
        self._restore(fitting, saved.get(".pdopt"))
        if self._scaler.is_enable() and ".pdscaler" in saved:
            self._scaler.load_state_dict(saved[".pdscaler"])

    def summary(self, input_size: Any = None, dtype: Any = None) -> dict[str, int]:
        """Print each layer's output shape and parameters, and return the totals."""
        return summary(self.network, self._inputs if input_size is None else input_size, dtype)
