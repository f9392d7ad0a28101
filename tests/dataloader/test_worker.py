import functools
import multiprocessing
import os
import resource

import numpy as np
import pytest
from loading import PATIENCE, WIDTH, Samples, Shares, comes_true, draws, picture, segments, values

from sampan.dataloader import DataLoader


def check_pictures(batches, count):
    labels = np.concatenate([fields["label"].numpy() for _, fields in batches])
    np.testing.assert_array_equal(labels, np.arange(count))
    for image, fields in batches:
        assert (image.numpy() == fields["label"].numpy()[:, None]).all()
        assert fields["name"] == [f"n{label}" for label in fields["label"].tolist()]


def test_kept_batches_are_in_order_and_never_overwritten(method):
    batches = list(DataLoader(Samples(201, picture), batch_size=2, num_workers=2))
    check_pictures(batches, 201)
    assert segments() < 80


def test_streams_are_read_in_turn(method):
    loader = DataLoader(Shares(7), batch_size=3, num_workers=2)
    assert values(loader) == [[0, 2, 4], [1, 3, 5], [6]]


def test_each_worker_and_epoch_has_its_own_reproducible_seed(method):
    # The queue also shows that what pickles only while a process starts reaches the workers.
    started = multiprocessing.SimpleQueue()
    loader = DataLoader(
        Samples(2, draws), num_workers=2, persistent_workers=True, worker_init_fn=started.put
    )

    def two_epochs():
        np.random.seed(1)
        return [(x.tolist()[0], int(pid)) for _ in range(2) for x, pid in loader]

    run = two_epochs()
    assert len({number for numbers, _ in run for number in numbers}) == 12
    assert len({pid for _, pid in run}) == 2
    assert two_epochs() == run
    assert ({started.get(), started.get()}, started.empty()) == ({0, 1}, True)
    started.close()


@pytest.mark.parametrize("size", [lambda i: 1, lambda i: 1 + i])
def test_shared_memory_is_reused(size):
    before = segments()
    for index, batch in enumerate(
        DataLoader(Samples(60, lambda i: np.full(WIDTH * size(i), i)), num_workers=1)
    ):
        assert (batch.numpy() == index).all()
        assert 0 < segments() - before <= 6


def limit_files(_):
    resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))


@pytest.mark.parametrize("settings", [{"worker_init_fn": limit_files}, {"use_shared_memory": 0}])
def test_batches_arrive_without_shared_memory(settings):
    before = segments()
    batches = list(DataLoader(Samples(64, picture), batch_size=16, num_workers=2, **settings))
    check_pictures(batches, 64)
    assert segments() <= before


def test_more_arrays_than_a_message_has_descriptors():
    (batch,) = DataLoader(Samples(300, picture), batch_size=300, collate_fn=list, num_workers=1)
    assert [float(image[-1]) for image, _ in batch] == list(range(300))


def test_large_tasks_and_large_answers_do_not_block_each_other():
    count = 300_000
    loader = DataLoader(
        range(3 * count), batch_size=count, collate_fn=list, num_workers=1, timeout=PATIENCE
    )
    assert [batch[-1] for batch in loader] == [count - 1, 2 * count - 1, 3 * count - 1]


def test_persistent_workers_after_a_break_and_in_nested_loops():
    loader = DataLoader(Samples(8, picture), batch_size=2, num_workers=2, persistent_workers=True)
    for _ in loader:
        check_pictures(list(loader), 8)
        break
    next(iter(loader))
    check_pictures(list(loader), 8)
    del loader
    assert not multiprocessing.active_children()


def test_workers_run_ahead_by_the_prefetch_factor(tmp_path):
    dataset = Samples(20, lambda i: (tmp_path / str(i)).write_text(""))
    epoch = iter(DataLoader(dataset, num_workers=2, prefetch_factor=3))
    next(epoch)
    assert comes_true(lambda: len(os.listdir(tmp_path)) == 7)


def test_a_forked_child_keeps_the_batch_that_it_inherited():
    def check(image):
        go.wait(PATIENCE)
        assert not image.numpy().any()

    context = multiprocessing.get_context("fork")
    go, epoch = context.Event(), iter(DataLoader(Samples(20, picture), num_workers=1))
    child = context.Process(target=functools.partial(check, next(epoch)[0]))
    child.start()
    assert sum(1 for _ in epoch) == 19
    go.set()
    child.join()
    assert child.exitcode == 0
