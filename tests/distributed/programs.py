"""What the ranks of the tests' jobs run: ``programs.py NAME ARGUMENTS...``."""

import contextlib
import os
import signal
import sys
import time
from pathlib import Path

import numpy as np
import pytest

from sampan import autograd, kernels, nn
from sampan import distributed as dist
from sampan.core import no_grad, ops, seed, to_tensor
from sampan.distributed import _buffers

RANK, COUNT = dist.get_rank(), dist.get_world_size()
EVERY = list(range(COUNT))


def collectives():
    for dtype in ("float32", "float64", "int64", "float16", "bfloat16"):
        for op, reference in enumerate([np.sum, np.max, np.min, np.prod]):
            dist.all_reduce(x := ops.full([2, 3], RANK + 1, dtype).T, op)
            assert (x.astype("float64").numpy() == reference(np.add(EVERY, 1))).all()
    x = to_tensor([float(RANK)])
    address = x.data_ptr()
    dist.all_reduce(x, dist.ReduceOp.AVG, sync_op=False).wait()
    assert (float(x), x.data_ptr()) == (np.mean(EVERY), address)
    dist.broadcast(x := to_tensor([RANK]), COUNT - 1)
    assert int(x) == COUNT - 1
    dist.reduce(x := to_tensor([RANK]), 0)
    assert int(x) == (RANK or sum(EVERY))
    dist.all_gather(parts := [], to_tensor([RANK]))
    assert list(map(int, parts)) == EVERY
    dist.gather(to_tensor([RANK]), parts := [], 0)
    assert list(map(int, parts)) == ([] if RANK else EVERY)
    shares = [to_tensor([10 * RANK + to]) for to in EVERY]
    dist.scatter(x, shares, 0)
    assert int(x) == RANK
    dist.reduce_scatter(x, shares)
    assert int(x) == 10 * sum(EVERY) + COUNT * RANK
    dist.alltoall(parts := [], shares)
    assert list(map(int, parts)) == [10 * source + RANK for source in EVERY]
    dist.alltoall_single(x := ops.empty([COUNT], "int64"), ops.concat(shares))
    assert x.tolist() == list(map(int, parts))
    dist.all_gather_object(items := [], "a" * RANK)
    assert items == ["a" * rank for rank in EVERY]
    dist.broadcast_object_list(items := [{"from": RANK}], 0)
    assert items == [{"from": 0}]
    dist.scatter_object_list(items, [str(rank) for rank in EVERY], 0)
    assert items == [str(RANK)]
    evens = dist.new_group(EVERY[::2])
    dist.all_reduce(x := to_tensor([RANK]), group=evens)
    assert int(x) == (RANK if RANK % 2 else sum(EVERY[::2]))
    if COUNT > 1 and RANK == 0:
        dist.send_object_list(["hello"], 1)
    elif RANK == 1:
        dist.recv_object_list(items, 0)
        assert items == ["hello"]
    if COUNT > 1:
        sending = dist.isend(to_tensor([RANK]), (RANK + 1) % COUNT)
        dist.recv(x, (RANK - 1) % COUNT)
        sending.wait()
        assert int(x) == (RANK - 1) % COUNT
        with pytest.raises(ValueError, match=r"disagree.*float32\[1\].*float32\[2\]"):
            dist.all_reduce(ops.zeros([RANK + 1]))
    dist.barrier()


class Net(nn.Layer):
    def __init__(self):
        super().__init__()
        self.body = nn.Sequential(nn.Conv2D(2, 4, 3), nn.BatchNorm2D(4), nn.Tanh(), nn.Flatten())
        self.middle, self.head, self.unused = nn.Linear(36, 8), nn.Linear(8, 1), nn.Linear(1, 1)

    def forward(self, x, recomputes):
        features = self.body(x)
        return self.head(
            autograd.recompute(self.middle, features) if recomputes else self.middle(features)
        )


def train(folder, dies_at="-1"):
    """Train on one global batch a step, going on from the checkpoint in ``folder``."""
    seed(RANK)
    net, file, start = (
        dist.SyncBatchNorm.convert_sync_batchnorm(Net()),
        Path(folder, "state.npz"),
        0,
    )
    if file.exists():
        state = dict(np.load(file))
        start = int(state.pop("steps"))
        net.set_state_dict(state)
    model = dist.DataParallel(net, comm_buffer_size=1e-4, last_comm_buffer_size=1e-4)
    for step in range(start, 6):
        if (step, RANK) == (int(dies_at), COUNT - 1):
            os.kill(os.getpid(), signal.SIGKILL)
        batches = np.random.default_rng(step).normal(size=(2, 8, 2, 5, 5)).astype("float32")
        for batch, guard in zip(batches, [model.no_sync, contextlib.nullcontext], strict=True):
            x = to_tensor(batch[RANK::COUNT])
            with guard():
                (model(x, step % 2) - x[:, 0, 0, :1]).square().mean().backward()
        assert net.unused.weight.grad is None
        with no_grad():
            for parameter in net.parameters():
                if parameter.grad is not None:
                    parameter.subtract_(0.05 * parameter.grad)
        net.clear_gradients(False)
        if RANK == 0:
            np.savez(file, steps=step + 1, **{k: v.numpy() for k, v in net.state_dict().items()})
        dist.barrier()


def fail(how, folder):
    Path(folder, str(os.getpid())).touch()
    dist.barrier()
    if RANK == 1:
        if how == "raise":
            raise KeyError("the cause")
        os.kill(os.getpid(), signal.SIGKILL) if how == "kill" else sys.exit(0)
    dist.all_reduce(to_tensor([1.0]))


def quits(folder):
    assert os.environ["PADDLE_LOCAL_RANK"] == os.environ["PADDLE_RANK_IN_NODE"] == str(RANK)
    dist.barrier()
    if RANK == 1:
        raise SystemExit(3)
    time.sleep(30)
    Path(folder, "survived").touch()


def extremes():
    rows = np.array([[np.nan, 1, -2, -np.inf], [0, -np.nan, -3, 5]])
    for dtype in ("float16", "float32", "float64"):
        for op, reference in ((dist.ReduceOp.MAX, np.max), (dist.ReduceOp.MIN, np.min)):
            own, expected = rows[RANK].astype(dtype), reference(rows, 0)
            dist.all_reduce(x := to_tensor(own), op)
            np.testing.assert_array_equal(x.numpy(), expected)
            dist.reduce(x := to_tensor(own), 0, op)
            np.testing.assert_array_equal(x.numpy(), own if RANK else expected)
            dist.reduce_scatter(x := ops.empty([2], dtype), to_tensor(own), op)
            np.testing.assert_array_equal(x.numpy(), expected[2 * RANK :][:2])


def in_pieces():
    _buffers._MOST = 5
    collectives()


def replaces_a_layer():
    seed(RANK)
    model = dist.DataParallel(net := nn.Sequential(nn.Linear(2, 2), nn.Linear(2, 1)))
    for call in (model, net):
        net[1] = nn.Linear(2, 3)
        net.clear_gradients()
        call(ops.full([1, 2], RANK + 1.0)).sum().backward()
        dist.all_gather(both := [], ops.stack([net[1].weight, net[1].weight.grad]))
        assert both[0].tolist() == both[1].tolist()


def sparse():
    """Rows stay rows, whichever ranks have some, and join the dense gradient of any rank."""
    table = nn.Embedding(5, 2, sparse=True)
    model = dist.DataParallel(nn.LayerList([table, other := nn.Linear(1, 1)]))
    for uses_table, is_tied in [(True, False), (RANK, False), (True, RANK == 0), (True, False)]:
        loss = other(ops.ones([1])).sum()
        if uses_table:
            loss = loss + table(to_tensor([4, *range(RANK + 1)])).sum()
        if is_tied:
            loss = loss + table.weight.sum()
        loss.backward()
        dist.all_gather_object(both := [], (uses_table, is_tied))
        expected = np.array([1 + both[0][0], 1, 0, 0, 1 + both[0][0]]) / 2 + both[0][1] / 2
        grad = table.weight.grad
        if not both[0][1]:
            assert grad.rows() == [0, 1, 4]
            grad = grad.to_dense()
        assert grad.tolist() == [[each, each] for each in expected]
        assert other.bias.grad.tolist() == [1]
        model.clear_gradients()


def master_grad():
    """In bfloat16, the mean of 1024 and 1 would be 512."""
    model = dist.DataParallel(layer := nn.Linear(1, 1).to(dtype="bfloat16"))
    layer.weight._use_master_grad()
    model(to_tensor([1024 if RANK else 1], "bfloat16")).backward()
    assert layer.weight.grad.item() == 512.5


def threads():
    alone = kernels.get_num_threads()
    dist.init_parallel_env()
    assert kernels.get_num_threads() == max(alone // COUNT, 1)


def spawned(fails):
    dist.all_reduce(x := to_tensor([1]))
    assert int(x) == 2
    if fails and RANK:
        raise KeyError("the cause")


def spawning():
    dist.spawn(spawned, [False], 2)
    with pytest.raises(RuntimeError, match=r"(?s)Rank 1 of 2.*KeyError: 'the cause'"):
        dist.spawn(spawned, [True], 2)


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])
