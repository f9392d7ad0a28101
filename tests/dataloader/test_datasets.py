import numpy as np
import pytest
from loading import Samples, Shares

from sampan import core
from sampan import dataloader as io


def test_combinators():
    pairs = Samples(3, lambda i: (i, -i))
    assert io.ComposeDataset([pairs, Samples(3)])[2] == (2, -2, 2)
    joined = io.ConcatDataset([Samples(2), Samples(0), Samples(3)])
    assert list(joined) == [0, 1, 0, 1, 2]
    assert joined[-5] == 0
    assert list(io.ChainDataset([Shares(2), Shares(1)])) == [0, 1, 0]
    assert list(io.Subset(Samples(9), [7, 3])) == [7, 3]
    row, label = io.TensorDataset([core.ops.eye(3), np.arange(3)])[1]
    assert (row.tolist(), label) == ([0, 1, 0], 1)


def test_random_split_follows_the_seed():
    def split(lengths):
        core.seed(3)
        return [list(part) for part in io.random_split(Samples(10), lengths)]

    parts = split([0.33, 0.33, 0.34])
    assert parts == split([4, 3, 3])
    order = [index for part in parts for index in part]
    assert order != sorted(order) == list(range(10))


def test_shuffles_are_paddles():
    np.random.seed(0)
    assert list(io.RandomSampler(Samples(8))) == [6, 2, 1, 7, 3, 0, 5, 4]
    assert list(io.RandomSampler(Samples(8), True, 5)) == [5, 2, 4, 7, 6]
    assert list(io.WeightedRandomSampler([1, 2, 3, 4], 5)) == [0, 1, 2, 3, 2]


def test_other_samplers():
    assert list(io.RandomSampler(Samples(3), generator=iter(range(9)))) == [0, 1, 2]
    assert len(set(io.RandomSampler(Samples(8), num_samples=3))) == 3
    assert sorted(io.SubsetRandomSampler([9, 5, 7])) == [5, 7, 9]
    assert sorted(io.WeightedRandomSampler([1, 0, 5], 2, replacement=False)) == [0, 2]
    for drop_last, expected in ((False, [[0, 1], [2]]), (True, [[0, 1]])):
        sampler = io.BatchSampler(Samples(3), batch_size=2, drop_last=drop_last)
        assert (list(sampler), len(sampler)) == (expected, len(expected))


@pytest.mark.parametrize(
    ("count", "size", "settings", "shares"),
    [
        (10, 2, {}, [[[0, 1], [6, 7]], [[2, 3], [8, 9]], [[4, 5], [0, 1]]]),
        (11, 4, {}, [[[0, 1, 2, 3], [8, 9]], [[4, 5, 6, 7], [10, 0]]]),
        (11, 4, {"drop_last": True}, [[[0, 1, 2, 3]], [[4, 5, 6, 7]]]),
        (11, 4, {"shuffle": True}, [[[6, 0, 4, 10], [9, 3]], [[2, 8, 1, 7], [0, 5]]]),
        (2, 2, {}, [[[0]], [[1]], [[0]], [[1]], [[0]]]),
    ],
)
def test_distributed_shares_are_paddles(count, size, settings, shares, monkeypatch):
    monkeypatch.setenv("PADDLE_TRAINERS_NUM", str(len(shares)))
    for rank, share in enumerate(shares):
        monkeypatch.setenv("PADDLE_TRAINER_ID", str(rank))
        sampler = io.DistributedBatchSampler(Samples(count), size, **settings)
        assert (list(sampler), len(sampler)) == (share, len(share))
        assert (list(sampler) != share) == ("shuffle" in settings)
        sampler.set_epoch(0)
        assert list(sampler) == share


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: io.TensorDataset([np.ones(2), np.ones(3)]), r"lengths \[2, 3\]"),
        (lambda: io.ComposeDataset([Shares(2)]), "dataset 0 is an IterableDataset"),
        (lambda: io.ChainDataset([Samples(2)]), "not an IterableDataset"),
        (lambda: io.random_split(Samples(5), [2, 2]), "length, 5"),
        (lambda: io.RandomSampler(Samples(2), num_samples=3), "num_samples is 3"),
        (lambda: io.WeightedRandomSampler([1, -1], 1), "not negative"),
        (lambda: io.WeightedRandomSampler([1, 0], 2, False), "1 weights are positive"),
        (lambda: io.BatchSampler(), "either dataset or sampler"),
        (lambda: io.DistributedBatchSampler(Samples(2), 1, 2, 2), "rank is 2"),
        (lambda: io.DataLoader(Samples(2), batch_size=0), "batch_size is 0"),
        (lambda: io.DataLoader(Samples(2), timeout=-1), "timeout is -1"),
        (lambda: io.DataLoader(Samples(2), batch_sampler=[[0]], shuffle=True), "combined"),
        (lambda: io.DataLoader(Shares(2), shuffle=True), "no shuffle"),
        (lambda: len(io.DataLoader(Shares(2))), "not known"),
    ],
)
def test_bad_arguments(make, message):
    with pytest.raises((TypeError, ValueError), match=message):
        make()
