"""Starting weights and printing that are the same under Paddle 1.8.5, on Python 3.7, and here."""

import zlib

import numpy as np

from paddle import fluid

STEPS = 10


def first_value(parameter):
    """Draw by the name and the shape, so that a wrong name or shape changes the losses."""
    rng = np.random.RandomState(zlib.crc32(parameter.name.encode()))
    return rng.uniform(-0.3, 0.3, list(parameter.shape)).astype("float32")


def start(*programs):
    """Run the startup program, set the trainable parameters of ``programs``, return a runner."""
    place = fluid.CPUPlace()
    executor = fluid.Executor(place)
    executor.run(fluid.default_startup_program())
    for program in programs or [fluid.default_main_program()]:
        for parameter in program.all_parameters():
            if parameter.trainable:
                held = fluid.global_scope().find_var(parameter.name).get_tensor()
                held.set(first_value(parameter), place)
    return executor


def report(*losses):
    print(*(f"{loss[0]:.6g}" for loss in losses))


def digest(*results):
    """Print a weighted sum of each result, and of its LoD, so that a wrong order shows too."""
    for result in results:
        lod = result.lod() if hasattr(result, "lod") else []
        for array in (np.array(result), *map(np.array, lod)):
            values = [*array.shape, *array.astype("float64").ravel()]
            print(f"{np.dot(values, 2 + np.cos(np.arange(len(values)))):.6g}")
