"""The op sample table, for the device."""

import dataclasses
import os

from sampling import load_table

# Each dtype is one more kernel to compile for each op. These differ most in how they are treated.
_TELLING = {"float32", "bfloat16", "float64", "int64", "uint8", "bool", "complex64"}


def _narrowed(sample):
    if os.environ.get("SAMPAN_TEST_CUDA") == "gpu" or os.environ.get("SAMPAN_TEST_ALL_DTYPES"):
        return sample
    first, *others = sample.dtypes
    return dataclasses.replace(sample, dtypes=(first, *filter(_TELLING.__contains__, others)))


TABLE = {
    prefix + name: _narrowed(sample)
    for prefix, package in (("", "op_samples"), ("nn-", "functional_samples"))
    for name, sample in load_table(package).items()
}
