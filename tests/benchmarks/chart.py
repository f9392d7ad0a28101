"""Draws the speed-ups that compare.py and zoo.py have saved.

Usage: chart.py SPEEDUPS IMAGE
"""

import json
import sys
from pathlib import Path

TITLES = {
    "everyday": "Eager models, beside PyTorch and Paddle",
    "generating": "Eager models, beside PyTorch and Paddle",
    "zoo": "Saved models, beside ONNX Runtime,\nOpenVINO and Paddle",
}


def save(path, speedups):
    """Add speed-ups, whose keys are a mode and a workload, to a file of JSON lines."""
    with path.open("a", encoding="utf-8") as file:
        for (mode, workload), speedup in speedups.items():
            print(json.dumps([mode, workload, speedup]), file=file)


def main(source, target):
    import matplotlib.pyplot as plt

    panels = {}
    for mode, workload, speedup in map(json.loads, source.read_text("utf-8").splitlines()):
        if mode in TITLES:
            panels.setdefault(TITLES[mode], {})[workload] = speedup
    plt.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": ""})
    figure = plt.figure(figsize=(4.2 * len(panels), 3.8), layout="tight")
    for place, (title, speedups) in enumerate(panels.items()):
        axes = figure.add_subplot(1, len(panels), place + 1)
        bars = axes.barh(list(speedups), speedups.values(), color=f"C{place}")
        axes.bar_label(bars, fmt="%.2f", padding=3)
        axes.axvline(1, color="black", linewidth=0.8)
        axes.set_title(title, fontsize="medium")
        axes.set(xlabel="Speed-up over the fastest peer", ylim=(len(speedups) - 0.4, -0.6))
        axes.spines[["top", "right"]].set_visible(False)
    figure.savefig(target, metadata={"Date": None, "Creator": None})


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
