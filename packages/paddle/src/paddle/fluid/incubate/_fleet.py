"""Paddle 1.8's Fleet, for a job of one process.

Scripts import its parameter servers whether they use them or not, so those exist, and refuse.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, ClassVar

from paddle._refusals import not_offered, refuse
from paddle.base.compiler import BuildStrategy, ExecutionStrategy
from paddle.fluid import framework, io
from sampan.core.ranks import launched_rank

_SERVERS = "parameter servers"

DistributeTranspiler = not_offered("DistributeTranspiler", _SERVERS)
DistributeTranspilerConfig = not_offered("DistributeTranspilerConfig", _SERVERS)
GeneralRoleMaker = not_offered("GeneralRoleMaker", _SERVERS)
HashName = not_offered("HashName", _SERVERS)
HDFSClient = not_offered("HDFSClient", "HDFS")
MPISymetricRoleMaker = not_offered("MPISymetricRoleMaker", _SERVERS)
RoundRobin = not_offered("RoundRobin", _SERVERS)
UserDefinedRoleMaker = not_offered("UserDefinedRoleMaker", _SERVERS)


class _Servers:
    def __init__(self, name: str) -> None:
        self._name = name

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        return not_offered(f"{self._name}.{name}", _SERVERS)


server_fleet, StrategyFactory = _Servers("fleet"), _Servers("StrategyFactory")


class Role:
    """What a process does."""

    WORKER, SERVER = 1, 2


class DistributedStrategy(BuildStrategy):
    """Tuning hints. `distributed_optimizer` refuses the settings that are more."""

    _CHANGING = ("forward_recompute", "use_amp", "use_dist_fc", "use_local_sgd")
    _defaults: ClassVar[dict[str, Any]] = {
        **BuildStrategy._defaults,
        **dict.fromkeys(_CHANGING, False),
        "amp_loss_scaling": 2**15,
        "collective_mode": None,
        "exec_strategy": None,
        "mode": "nccl2",
        "recompute_checkpoints": (),
    }

    def __init__(self) -> None:
        super().__init__()
        self.exec_strategy = ExecutionStrategy()


class _Collective:
    """The only worker of a job, whose programs need no change."""

    def init(self, role_maker: Any = None) -> None:
        if launched_rank()[1] > 1 or not getattr(role_maker, "_is_collective", False):
            refuse("fleet.init", f"{_SERVERS}, or static programs in several processes")

    def distributed_optimizer(
        self, optimizer: Any, strategy: DistributedStrategy | None = None
    ) -> Any:
        for name in DistributedStrategy._CHANGING:
            if getattr(strategy, name, False):
                refuse("DistributedStrategy", f"the setting {name}")
        self.main_program = self._origin_program = framework.default_main_program()
        self.startup_program = framework.default_startup_program()
        return optimizer

    def worker_num(self) -> int:
        return launched_rank()[1]

    def worker_index(self) -> int:
        return launched_rank()[0]

    def is_first_worker(self) -> bool:
        return self.worker_index() == 0

    def is_worker(self) -> bool:
        return True

    def is_server(self) -> bool:
        return False

    def split_files(self, files: Sequence[str]) -> list[str]:
        return list(files)

    save_persistables = staticmethod(io.save_persistables)

    def save_inference_model(
        self,
        executor: Any,
        dirname: str,
        feeded_var_names: Any,
        target_vars: Any,
        main_program: Any = None,
    ) -> None:
        io.save_inference_model(dirname, feeded_var_names, target_vars, executor, main_program)


fleet = _Collective()
