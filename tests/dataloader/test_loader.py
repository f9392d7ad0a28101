import json

import numpy as np
import pytest
from loading import WIDTH, Samples, Shares, values

from sampan.core import DType, Tensor, ops, to_tensor
from sampan.dataloader import DataLoader, DistributedBatchSampler, TensorDataset, default_collate_fn

with_and_without_workers = pytest.mark.parametrize("workers", [0, 2])


def first_batch(sample, **settings):
    return next(iter(DataLoader(Samples(2, sample), **{"batch_size": 2, **settings})))


@with_and_without_workers
def test_nested_fields_get_paddles_dtypes(workers):
    def sample(i):
        return np.ones(3, "float32"), i, 1.5, True, "s", [1, 2], {"k": ops.full([WIDTH], i)}

    *plain, text, pair, keyed = first_batch(sample, num_workers=workers)
    assert [(each.shape, each.dtype.label) for each in plain] == [
        ([2, 3], "float32"),
        ([2], "int64"),
        ([2], "float64"),
        ([2], "bool"),
    ]
    assert (text, values(pair)) == (["s", "s"], [[1, 1], [2, 2]])
    np.testing.assert_array_equal(keyed["k"], np.repeat([[0], [1]], WIDTH, 1))


@with_and_without_workers
@pytest.mark.parametrize("width", [3, WIDTH])
@pytest.mark.parametrize(
    "layout",
    [
        lambda x, i: x[::-1],
        lambda x, i: np.stack([x, -x]).T,
        lambda x, i: x.astype(">f4"),
        lambda x, i: x + 0.5 if i else x,
        lambda x, i: np.broadcast_to(i, x.shape),
        lambda x, i: x[:0],
    ],
)
def test_layouts_and_mixed_dtypes_stack_as_in_numpy(layout, width, workers):
    samples = [layout(np.arange(width), i) for i in range(2)]
    batch = first_batch(samples.__getitem__, num_workers=workers)
    np.testing.assert_array_equal(batch.numpy(), np.stack(samples))


@with_and_without_workers
def test_bfloat16(workers):
    batch = first_batch(lambda i: to_tensor([i + 0.5], "bfloat16"), num_workers=workers)
    assert (batch.dtype, batch.tolist()) == (DType.BFLOAT16, [[0.5], [1.5]])


@with_and_without_workers
def test_a_batch_never_aliases_the_dataset_or_itself(workers):
    stored = np.zeros(WIDTH, "float32")
    one, two, other = first_batch(
        int, collate_fn=lambda _: (stored, stored, None), num_workers=workers
    )
    one.add_(ops.ones([WIDTH]))
    assert (stored.any(), bool(two.any()), other) == (False, False, None)


def test_without_a_batch_size_each_sample_is_a_batch():
    array, number = first_batch(lambda i: (np.ones(3), i), batch_size=None)
    assert (array.shape, number) == ([3], 0)
    assert list(DataLoader(Shares(3), batch_size=None)) == [0, 1, 2]


def test_tensor_dataset():
    dataset = TensorDataset([ops.arange(10).reshape([5, 2]), np.arange(5)])
    (batch,) = DataLoader(dataset, batch_sampler=[(4, 1)])
    assert values(batch) == [[[8, 9], [2, 3]], [4, 1]]


def test_default_collate_fn_keeps_arrays_and_tensors():
    arrays, tensors = default_collate_fn([(np.ones(2), ops.ones([2]))] * 3)
    assert (type(arrays), type(tensors), tensors.shape) == (np.ndarray, Tensor, [3, 2])


@with_and_without_workers
@pytest.mark.parametrize(
    ("sample", "message"),
    [
        (lambda i: (0, {"x": np.ones(2 + i)}), r"sample\[1\]\['x'\].*shape is \[2\].*\[3\] at"),
        (lambda i: [np.ones(WIDTH + i)], rf"sample\[0\].*\[{WIDTH}\].*\[{WIDTH + 1}\]"),
        (lambda i: [1] * (i + 1), "length is 1.* 2 at position 1"),
        (lambda i: {i: 0}, r"keys is \{0}.*\{1}"),
        (lambda i: None if i else 1, "type is numeric.*NoneType"),
    ],
)
def test_a_ragged_batch_names_the_field_and_the_samples(sample, message, workers):
    with pytest.raises(ValueError, match=rf"(?s){message}.*samples \[0, 1\]"):
        first_batch(sample, num_workers=workers)


def test_stop_iteration_in_a_sample_does_not_end_the_epoch_quietly():
    with pytest.raises(RuntimeError, match="StopIteration"):
        first_batch(lambda i: next(iter(())))


@with_and_without_workers
@pytest.mark.parametrize(
    "settings",
    [
        lambda: {"dataset": Samples(9), "batch_size": 2, "shuffle": True},
        lambda: {"dataset": Shares(9), "batch_size": 2},
        lambda: {
            "dataset": Samples(9),
            "batch_sampler": DistributedBatchSampler(Samples(9), 2, shuffle=True),
        },
    ],
)
def test_resuming_gives_the_rest_of_the_run(settings, workers):
    loader = DataLoader(**settings(), num_workers=workers)
    values(loader)
    epoch = iter(loader)
    next(epoch), next(epoch)
    saved = json.dumps(loader.state_dict())
    expected = values(epoch), values(loader)

    resumed = DataLoader(**settings(), num_workers=workers)
    resumed.set_state_dict(json.loads(saved))
    assert (values(resumed), values(resumed)) == expected


def test_resuming_between_epochs_and_without_loading_what_was_seen():
    seen = []
    loader = DataLoader(Samples(6, lambda i: seen.append(i) or i), batch_size=2, shuffle=True)
    values(loader)
    between = loader.state_dict()
    head = next(iter(loader)).tolist()
    loader.set_state_dict(loader.state_dict())
    seen.clear()
    rest = values(loader)
    assert seen == rest[0] + rest[1]
    loader.set_state_dict(between)
    assert values(loader) == [head, *rest]
    with pytest.raises(ValueError, match="'batch_size': 2"):
        DataLoader(Samples(6), batch_size=3).set_state_dict(between)
