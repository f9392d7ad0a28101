"""A stand-in for CuPy's NCCL, held to its signatures. It works through MPI."""

import importlib
import os
from types import ModuleType

import ml_dtypes
import numpy as np

from double import device
from double.cublas import array_at
from double.signatures import like

real = importlib.import_module("cupy.cuda.nccl")

_NAMES = ["uint8", "int8", "int32", "int64", "float16", "float32", "float64"]
DTYPES = {getattr(real, f"NCCL_{name.upper()}"): np.dtype(name) for name in _NAMES}
DTYPES[real.NCCL_BFLOAT16] = np.dtype(ml_dtypes.bfloat16)
# NCCL's extremes pass over NaN.
OPS = {
    real.NCCL_SUM: np.add,
    real.NCCL_PROD: np.multiply,
    real.NCCL_MAX: np.fmax,
    real.NCCL_MIN: np.fmin,
}

calls = []
_group = None


def _at(address, count, datatype):
    return array_at(address, [count], [1], DTYPES[datatype])


def _group_start():
    global _group
    _group = []


def _group_end():
    global _group
    pending, _group = _group, None
    requests = [start() for start in pending]
    for request in requests:
        request.Wait()


class NcclCommunicator:
    """It finds the other ranks in the groups that Sampan has made, by the id that they share."""

    def __init__(self, ndev, commId, rank):
        from sampan.distributed import _groups

        (root,) = [int(each) for each in commId.split()[1:]]
        (group,) = [
            each
            for each in _groups._groups.values()
            if (each.nranks, each.rank) == (ndev, rank)
            and each.ranks[0] == root
            and not vars(each).get("has_nccl")
        ][-1:]
        self._comm, group.has_nccl = group._comm.Dup(), True
        numbers = self._comm.allgather(device.current.number)
        assert len(set(numbers)) == ndev, "NCCL refuses two ranks on one GPU."

    def _combined(self, address, count, datatype, op):
        return OPS[op].reduce(self._comm.allgather(_at(address, count, datatype)))

    def allReduce(self, source, target, count, datatype, op, stream):
        _at(target, count, datatype)[...] = self._combined(source, count, datatype, op)

    def reduce(self, source, target, count, datatype, op, root, stream):
        total = self._combined(source, count, datatype, op)
        if root == self._comm.rank:
            _at(target, count, datatype)[...] = total

    def reduceScatter(self, source, target, count, datatype, op, stream):
        total = self._combined(source, count * self._comm.size, datatype, op)
        _at(target, count, datatype)[...] = total.reshape(-1, count)[self._comm.rank]

    def broadcast(self, source, target, count, datatype, root, stream):
        _at(target, count, datatype)[...] = self._comm.bcast(_at(source, count, datatype), root)

    def allGather(self, source, target, count, datatype, stream):
        whole = np.concatenate(self._comm.allgather(_at(source, count, datatype)))
        _at(target, whole.size, datatype)[...] = whole

    def send(self, source, count, datatype, peer, stream):
        _group.append(lambda: self._comm.Issend(_at(source, count, datatype), peer))

    def recv(self, target, count, datatype, peer, stream):
        _group.append(lambda: self._comm.Irecv(_at(target, count, datatype), peer))


def _noted(name, method):
    def call(*arguments):
        assert arguments[-1] == device.current.stream.ptr
        calls.append(name)
        return method(*arguments)

    return like(getattr(real.NcclCommunicator, name), call)


for _name, _method in list(vars(NcclCommunicator).items()):
    if _name[0] != "_":
        setattr(NcclCommunicator, _name, _noted(_name, _method))

module = ModuleType(real.__name__)
vars(module).update(
    {name: value for name, value in vars(real).items() if name.startswith("NCCL_")},
    available=True,
    get_unique_id=lambda: b"id %d" % int(os.environ["PADDLE_TRAINER_ID"]),
    groupStart=_group_start,
    groupEnd=_group_end,
    NcclCommunicator=NcclCommunicator,
)
assert all(hasattr(real, name) for name in vars(module))
