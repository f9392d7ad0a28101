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

    def _replicated(self, network: Layer) -> Layer:
        import sampan.distributed as distributed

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
