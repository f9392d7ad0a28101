"""``sampan info``: what is installed, and what it runs on."""

from __future__ import annotations

import platform
from importlib import metadata

import numpy as np

from sampan import kernels
from sampan.core.places import available_places


def show_info() -> None:
    """Print the versions, the instruction set, the thread count and the devices."""
    installed = {
        (distribution.name or "").lower().replace("_", "-"): distribution.version
        for distribution in metadata.distributions()
    }
    ours = {name: installed[name] for name in sorted(installed) if name.split("-")[0] == "sampan"}
    supported = ", ".join(kernels.supported_instruction_sets())
    rows = {
        **(ours or {"sampan": "a source tree"}),
        "Python": f"{platform.python_version()} on {platform.system()} {platform.machine()}",
        "NumPy": np.__version__,
        "Instruction set": f"{kernels.instruction_set()} (this processor runs {supported})",
        "Threads": kernels.get_num_threads(),
        "Devices": ", ".join(each.backend.describe(each._device) for each in available_places()),
    }
    for label, value in rows.items():
        print(f"{label + ':':<18} {value}")
    for name, version in installed.items():
        if name.split("-")[0] == "paddlepaddle" and not version.endswith("+sampan"):
            print(
                f"\nWarning: {name} {version} is installed here too, and both provide "
                "`import paddle`. Give each its own environment."
            )
