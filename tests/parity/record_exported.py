"""Has real Paddle save and run a model of each expression here, for ``tests/inference/exported``.

Run it with PADDLE_1, PADDLE_2 and PADDLE_3 set as for these tests. An archive holds the models, and
one JSON file of their inputs and of what Paddle computed.
"""

import json
import shutil
import tempfile
from pathlib import Path

import expressions
import numpy as np
import peer
from fluid_expressions import SEQUENCES

from sampan import io

TARGET = Path(__file__).parents[1] / "inference/exported"


def listed(x):
    x = np.asarray(x)
    numbers = np.stack([x.real, x.imag], -1) if x.dtype.kind == "c" else x
    return {"dtype": x.dtype.name, "shape": x.shape, "numbers": numbers.ravel().tolist()}


def drop_call_stacks(folder):
    """They hold the paths of the machine that saved a model."""
    for path in Path(folder).rglob("*.pdmodel"):
        program = io.read_program(path)
        for op in (op for block in program.blocks for op in block.ops):
            op.attrs.pop("op_callstack", None)
        path.write_bytes(io.serialize_program(program))


def record(release, version, folder):
    dense = {name: (x.tolist(), x.dtype.name) for name, x in expressions.INPUTS.items()}
    if release == 1:
        texts = [*map(expressions.expressions, ["fluid_ops.txt", "sequence_ops.txt"])]
        texts = [text for each in texts for text in each]
        function, more = ("fluid_expressions", "export"), [dense]
    else:
        texts, function, more = (
            expressions.saved_expressions(),
            ("expressions", "export_and_run"),
            [],
        )
    calls = [(*function, (text, f"{folder}/{at}", *more)) for at, text in enumerate(texts)]
    with tempfile.TemporaryDirectory() as scratch:
        results = peer.run(release, calls, scratch, share=True)
    cases = {
        at: {
            "text": text,
            "outputs": [listed(np.array(*y[:2]) if release == 1 else y) for y in result],
        }
        for at, (text, result) in enumerate(zip(texts, results, strict=True))
        if not isinstance(result, str)
    }
    inputs = {name: listed(x) for name, x in expressions.INPUTS.items()}
    inputs |= {name: {**listed(x), "lengths": lod} for name, (x, lod) in SEQUENCES.items()}
    Path(folder, "expected.txt").write_text(json.dumps({"inputs": inputs, "cases": cases}))
    drop_call_stacks(folder)
    shutil.make_archive(TARGET / version, "xztar", folder)


if __name__ == "__main__":
    for release, version in enumerate(["1.8.5", "2.6.2", "3.3.1"], 1):
        with tempfile.TemporaryDirectory() as folder:
            record(release, version, folder)
