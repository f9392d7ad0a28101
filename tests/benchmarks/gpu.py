"""Times training steps in bfloat16 on a GPU, beside eager PyTorch in the same run.

    python gpu.py [resnet50] [gpt]

The exit status is 1 if Sampan's eager step takes over 1.15 times PyTorch's, or its plan as long.
"""

import statistics
import subprocess
import sys
import time
from pathlib import Path

WARM_UP, ROUNDS, STEPS = 8, 3, 5
LIMITS = {"eager": 1.15, "plan": 1.0}


def sampan_step(name, way):
    sys.path.append(str(Path(__file__).parents[1] / "cuda"))
    from workloads import WORKLOADS, training_step

    import paddle

    paddle.set_device("gpu")
    workload = WORKLOADS[name]()
    # Equal ids would make every atomic addition of an embedding's gradient collide.
    workload.labels[:] = paddle.randint(0, 1000, workload.labels.shape)
    inputs = workload.inputs
    inputs[:] = (
        paddle.randint(0, 50000, inputs.shape) if name == "gpt" else paddle.randn(inputs.shape)
    )
    if way == "plan":
        model = workload.model

        def forward(x):
            with paddle.amp.auto_cast(dtype="bfloat16"):
                return model(x)

        workload = workload._replace(model=paddle.jit.to_static(forward, full_graph=True))
    return training_step(workload, "bfloat16"), paddle.device.synchronize


def torch_resnet50(torch):
    nn = torch.nn

    def unit(inputs, outputs, size, stride=1):
        convolution = nn.Conv2d(inputs, outputs, size, stride, size // 2, bias=False)
        return [convolution, nn.BatchNorm2d(outputs)]

    class Bottleneck(nn.Module):
        def __init__(self, inputs, width, stride):
            super().__init__()
            narrow = *unit(inputs, width, 1), nn.ReLU(True), *unit(width, width, 3, stride)
            self.body = nn.Sequential(*narrow, nn.ReLU(True), *unit(width, 4 * width, 1))
            self.skip = nn.Sequential(
                *unit(inputs, 4 * width, 1, stride) if inputs != 4 * width else []
            )

        def forward(self, x):
            return self.body(x).add_(self.skip(x)).relu_()

    layers, inputs = [*unit(3, 64, 7, 2), nn.ReLU(True), nn.MaxPool2d(3, 2, 1)], 64
    for width, count in (64, 3), (128, 4), (256, 6), (512, 3):
        for at in range(count):
            layers.append(Bottleneck(inputs, width, 2 if at == 0 and width > 64 else 1))
            inputs = 4 * width
    model = nn.Sequential(*layers, nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(2048, 1000))
    optimizer = torch.optim.SGD(model.parameters(), 0.1, 0.9, weight_decay=1e-4)
    return model, optimizer, torch.randn(128, 3, 224, 224), torch.randint(1000, [128])


def torch_gpt(torch, width=768, heads=12):
    nn, functional = torch.nn, torch.nn.functional

    class Block(nn.Module):
        def __init__(self):
            super().__init__()
            self.packed = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, 3 * width))
            self.merge = nn.Sequential(nn.Linear(width, width), nn.Dropout(0.1))
            wide = nn.Linear(width, 4 * width), nn.GELU(), nn.Linear(4 * width, width)
            self.feed_forward = nn.Sequential(nn.LayerNorm(width), *wide, nn.Dropout(0.1))

        def forward(self, x):
            parts = self.packed(x).unflatten(2, [3, heads, -1]).permute(2, 0, 3, 1, 4)
            y = functional.scaled_dot_product_attention(*parts, is_causal=True, dropout_p=0.1)
            x = x + self.merge(y.transpose(1, 2).flatten(2))
            return x + self.feed_forward(x)

    class Gpt(nn.Module):
        def __init__(self):
            super().__init__()
            self.words, self.places = nn.Embedding(50304, width), nn.Embedding(1024, width)
            self.blocks = nn.Sequential(*[Block() for _ in range(12)], nn.LayerNorm(width))

        def forward(self, tokens):
            hidden = self.blocks(self.words(tokens) + self.places.weight)
            return functional.linear(hidden, self.words.weight).flatten(0, 1)

    optimizer = torch.optim.AdamW((model := Gpt()).parameters(), 1e-4)
    return model, optimizer, torch.randint(50000, [8, 1024]), torch.randint(1000, [8 * 1024])


def torch_step(name, device="cuda"):
    import torch

    with torch.device(device):
        model, optimizer, inputs, labels = {"resnet50": torch_resnet50, "gpt": torch_gpt}[name](
            torch
        )

    def step():
        with torch.autocast("cuda", torch.bfloat16):
            loss = torch.nn.functional.cross_entropy(model(inputs), labels)
        loss.backward()
        if name == "gpt":
            torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        optimizer.step()
        optimizer.zero_grad()

    return step, torch.cuda.synchronize


def milliseconds(name, way):
    step, synchronize = torch_step(name) if way == "torch" else sampan_step(name, way)

    def timed(steps):
        start = time.perf_counter()
        for _ in range(steps):
            step()
        synchronize()
        return 1e3 * (time.perf_counter() - start) / steps

    timed(WARM_UP)
    return statistics.median(timed(STEPS) for _ in range(ROUNDS))


def main(names):
    misses = 0
    for name in names:
        times = {}
        for way in ("torch", *LIMITS):
            # A process each, so that neither holds the other's memory or libraries.
            done = subprocess.run(
                [sys.executable, __file__, "--one", name, way], stdout=subprocess.PIPE
            )
            times[way] = float("nan" if done.returncode else done.stdout.split()[-1])
            ratio = times[way] / times["torch"]
            misses += way in LIMITS and not ratio <= LIMITS[way]
            print(f"{name:9} {way:6} {times[way]:7.1f} ms, {ratio:.2f} of PyTorch's", flush=True)
    return int(misses > 0)


if __name__ == "__main__":
    if sys.argv[1:2] == ["--one"]:
        print(milliseconds(*sys.argv[2:]))
    else:
        sys.exit(main(sys.argv[1:] or ["resnet50", "gpt"]))
