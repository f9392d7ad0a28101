"""The training loop, with the parts that need graphs or other ranks."""

from __future__ import annotations

from typing import Any

from paddle import _lazy, callbacks
from sampan import trainer
from sampan.io.atomic.save import PathLike
from sampan.nn import Layer
from sampan.trainer import flops, summary

__all__ = ["Model", "callbacks", "flops", "summary"]


class Model(trainer.Model):
    """Trains and evaluates ``network``, on every rank of a job, and saves it for inference."""

    # What runs the batches of a model that was made in static mode.
    _programs: Any = None

    def _use_programs(self) -> None:
        from paddle.hapi._programs import Programs

        self._programs = Programs(self)

    def train_batch(self, inputs: Any, labels: Any = None, update: bool = True) -> Any:
        """Add a batch's gradients, and step if ``update``. Return the losses, and any scores."""
        if self._programs is None:
            return super().train_batch(inputs, labels, update)
        if not update:
            raise NotImplementedError("train_batch: in static mode every batch updates.")
        return self._programs.run("train", inputs, labels)

    def eval_batch(self, inputs: Any, labels: Any = None) -> Any:
        """Return a batch's losses and scores."""
        if self._programs is None:
            return super().eval_batch(inputs, labels)
        return self._programs.run("eval", inputs, labels)

    def predict_batch(self, inputs: Any) -> Any:
        """Return a batch's outputs as arrays."""
        if self._programs is None:
            return super().predict_batch(inputs)
        return self._programs.run("predict", inputs, None)

    def _weights(self) -> Any:
        return super()._weights() if self._programs is None else self._programs.weights()

    def _optimizer_state(self) -> Any:
        if self._programs is None:
            return super()._optimizer_state()
        return self._programs.optimizer_state()

    def _restore(self, weights: dict[str, Any], optimizer_state: Any) -> None:
        restore = super()._restore if self._programs is None else self._programs.restore
        restore(weights, optimizer_state)

    def _replicated(self, network: Layer) -> Layer:
        import sampan.distributed as distributed

        if self._programs is not None:
            raise NotImplementedError("Model: training across ranks needs dynamic mode.")
        distributed.init_parallel_env()
        return distributed.DataParallel(network)

    def _gathered(self, item: Any) -> list[Any]:
        import sampan.distributed as distributed

        distributed.init_parallel_env()
        distributed.all_gather_object(items := list[Any](), item)
        return items

    def _export(self, path: PathLike, specs: list[Any]) -> None:
        from sampan import jit
        from sampan.static import InputSpec

        if self._programs is not None:
            self._programs.export(path)
            return
        if not specs:
            raise RuntimeError(
                "save: the inputs are not known. Give Model inputs, or run it first."
            )
        known = [
            x if isinstance(x, InputSpec) else InputSpec([None, *x.shape[1:]], x.dtype)
            for x in specs
        ]
        jit.save(self.network, path, known)


__getattr__, __dir__ = _lazy.attach(__name__)
