"""Saves models that hold Sampan's own ops, with their inputs and outputs, for `test_stored_ops`.

Run it in the release whose files are to be kept, with the tests' folders on PYTHONPATH:
``python record_stored_ops.py FOLDER NAME OP...``. The calls come from the sample tables.
"""

import sys
import warnings
from pathlib import Path

import numpy as np
from gradient_checks import leaves, pull_back
from sampling import load_table

from sampan import inference, static
from sampan.core import Tensor, flags
from sampan.core.dispatch.modes import using_mode
from sampan.core.dispatch.op import Role

VARIANTS = 3
LARGEST = 600


def sampled_calls(names):
    """Return for each op its smallest calls that differ in their attributes."""
    found = {name: {} for name in names}

    def mode(op, arguments):
        if op.name not in found:
            return op.compute(*arguments)
        arrays = []
        op.map_inputs(lambda x, _: arrays.append(x), arguments)
        sizes = [x.size for x in arrays if isinstance(x, Tensor)]
        pairs = zip(op.parameters, arguments, strict=True)
        key = repr([x if p.role is Role.ATTRIBUTE else x is None for p, x in pairs])
        # A single element would not show a wrong axis.
        cost = sum(sizes) + LARGEST // 2 * (max(sizes, default=0) < 4)
        if all(sizes) and cost < found[op.name].get(key, [LARGEST])[0]:
            found[op.name][key] = cost, op, arguments
        return op.compute(*arguments)

    for sample in (load_table("op_samples") | load_table("functional_samples")).values():
        tensors, inputs = leaves(sample, sample.arrays(sample.dtypes[0]))
        if sum(x.size for x in tensors) < LARGEST:
            with using_mode(mode):
                outputs = sample.call(sample.function, tensors)
                if inputs and not all(x.stop_gradient for x in outputs):
                    pull_back(outputs, inputs, 1, create_graph=False)
    return {
        name: [call[1:] for call in sorted(calls.values(), key=lambda call: call[0])[:VARIANTS]]
        for name, calls in found.items()
    }


def record(prefix, calls):
    """Save one model that makes all the calls of ops or functions, each on inputs of its own."""
    arrays, feeds, fetches = {}, [], []

    def fed(x):
        if isinstance(x, (list, tuple)):
            return type(x)(map(fed, x))
        if isinstance(x, Tensor):
            arrays[f"x{len(feeds)}"] = x.numpy()
            feeds.append(static.data(f"x{len(feeds)}", x.shape, x.dtype))
            return feeds[-1]
        return x

    static.enable_static()
    with static.program_guard(static.Program(), static.Program()):
        for op, arguments in calls:
            results = op(*fed(arguments))
            fetches += results if isinstance(results, list) else [results]
        outputs = static.Executor().run(feed=dict(arrays), fetch_list=fetches)
        for suffix in (".json", ".pdmodel"):
            flags.set_flags({"FLAGS_enable_pir_api": suffix == ".json"})
            scratch = prefix.with_name("scratch")
            with warnings.catch_warnings(action="ignore"):
                inference.save_inference_model(scratch, feeds, fetches)
            scratch.with_suffix(suffix).rename(prefix.with_suffix(suffix))
    static.disable_static()
    np.savez_compressed(prefix, **arrays, **{f"y{at}": y for at, y in enumerate(outputs)})


if __name__ == "__main__":
    folder, name, *ops = sys.argv[1:]
    record(Path(folder, name), [call for calls in sampled_calls(ops).values() for call in calls])
