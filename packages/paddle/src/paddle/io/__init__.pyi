# Generated from the definitions by `nox -s stubs`. Do not edit.


from sampan.dataloader.samplers import BatchSampler as BatchSampler
from sampan.dataloader.datasets import ChainDataset as ChainDataset
from sampan.dataloader.datasets import ComposeDataset as ComposeDataset
from sampan.dataloader.datasets import ConcatDataset as ConcatDataset
from sampan.dataloader.loader import DataLoader as DataLoader
from sampan.dataloader.datasets import Dataset as Dataset
from sampan.dataloader.samplers import DistributedBatchSampler as DistributedBatchSampler
from sampan.dataloader.datasets import IterableDataset as IterableDataset
from sampan.dataloader.samplers import RandomSampler as RandomSampler
from sampan.dataloader.samplers import Sampler as Sampler
from sampan.dataloader.samplers import SequenceSampler as SequenceSampler
from sampan.dataloader.datasets import Subset as Subset
from sampan.dataloader.samplers import SubsetRandomSampler as SubsetRandomSampler
from sampan.dataloader.datasets import TensorDataset as TensorDataset
from sampan.dataloader.samplers import WeightedRandomSampler as WeightedRandomSampler
from sampan.dataloader._worker import WorkerInfo as WorkerInfo
from paddle.io import dataloader as dataloader
from sampan.dataloader.collate import default_collate_fn as default_collate_fn
from sampan.dataloader.collate import default_convert_fn as default_convert_fn
from sampan.dataloader._worker import get_worker_info as get_worker_info
from sampan.dataloader.datasets import random_split as random_split
