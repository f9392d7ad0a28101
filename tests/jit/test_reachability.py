"""By default a converted function equals the eager one in every call, whatever its Python does."""

import copy
import dataclasses
import datetime
import functools
import itertools
import math
import operator
import os
import pathlib
import random
import sys
import time
import warnings

import numpy as np
import probing_world as module
import pytest
from probing import assert_same, history
from probing_world import VARIABLE, Built, Mode, Pair, Record, Steep, put

import sampan.nn.functional as F
from sampan import autograd, core, jit, nn, static
from sampan import io as files
from sampan.autograd import recompute
from sampan.core import ops
from sampan.nn import amp
from sampan.static import InputSpec

# These must also run as graphs.
REPLAYED = {
    "attribute": lambda w, x: x * w.level,
    "property": lambda w, x: x * w.computed,
    "descriptor": lambda w, x: x * w.described,
    "class attribute": lambda w, x: x * w.shared,
    "class method": lambda w, x: x * module.Scaling.amount,
    "static method": lambda w, x: x * w.from_global(),
    "method": lambda w, x: w.scaled(x),
    "global": lambda w, x: module.scaled_globally(x),
    "module attribute": lambda w, x: x * module.SCALE,
    "held module": lambda w, x: x * w.module.amount,
    "patched function": lambda w, x: w.module.function(x),
    "closure": lambda w, x: x * w.enclosed(),
    "default": lambda w, x: w.by_default(x),
    "keyword default": lambda w, x: w.by_keyword(x),
    "replaced code": lambda w, x: w.recoded(x),
    "function attribute": lambda w, x: x * w.marked.amount,
    "partial": lambda w, x: w.partial(x),
    "no source": lambda w, x: w.sourceless(x),
    "not_to_static": lambda w, x: w.unconverted(x),
    "nested to_static": lambda w, x: w.inner(x),
    "no_grad decorator": lambda w, x: w.gradless(x) * x,
    "no_grad block": lambda w, x: module.without_gradient(x),
    "replaced class": lambda w, x: x * w.swapped.factor(),
    "constructor": lambda w, x: x * Built().amount,
    "slots": lambda w, x: x * w.slotted.amount,
    "namespace": lambda w, x: x * w.space.amount,
    "dataclass": lambda w, x: x * w.record.amount,
    "frozen dataclass": lambda w, x: x * w.fixed.amount,
    "named tuple": lambda w, x: x * w.pair.first,
    "enum": lambda w, x: x + 2 if w.mode is Mode.ADD else x * 2,
    "__getitem__": lambda w, x: x * w.protocols[0],
    "__getattr__": lambda w, x: x * w.protocols.anything,
    "__call__": lambda w, x: w.protocols(x),
    "__mul__": lambda w, x: w.protocols * x,
    "__float__": lambda w, x: x * math.sqrt(w.protocols),
    "__index__": lambda w, x: x * [2, 3][w.protocols],
    "__len__": lambda w, x: x * len(w.protocols),
    "__bool__": lambda w, x: x if w.protocols else -x,
    "__iter__": lambda w, x: x * max(w.protocols),
    "__contains__": lambda w, x: x * (2 in w.protocols),
    "__lt__": lambda w, x: x * (w.protocols < 2),
    "__str__": lambda w, x: x * len(f"{w.protocols}"),
    "__enter__": lambda w, x: w.within(w.protocols, x),
    "dict": lambda w, x: x * w.table["a"],
    "dict method": lambda w, x: x * w.lookup("a"),
    "dict order": lambda w, x: x * next(iter(w.ordered.values())),
    "dict subclass": lambda w, x: x * w.attrs.amount,
    "UserDict": lambda w, x: x * w.user_dict["a"],
    "list": lambda w, x: x * w.short[0],
    "nest": lambda w, x: x * w.nested[0][0]["a"][0],
    "set": lambda w, x: x * ("a" in w.members),
    "deque": lambda w, x: x * w.ring[-1],
    "array": lambda w, x: x * core.to_tensor(w.array),
    "array view": lambda w, x: x * float(np.sum(w.row)),
    "NumPy scalar": lambda w, x: x * w.scalar,
    "sign of zero": lambda w, x: x * math.copysign(1, w.zero),
    "int or float": lambda w, x: x.astype("int64") * w.one,
    "map": lambda w, x: sum(map(w.scaled, [x])),
    "reduce": lambda w, x: functools.reduce(lambda a, k: a * k * w.level, [1, 2], x),
    "sort key": lambda w, x: x * sorted([1, 2, 3], key=lambda k: abs(k - w.level))[0],
    "generator": lambda w, x: x * next(w.levels()),
    "comprehension": lambda w, x: ops.add_n([x * w.level * k for k in range(2)]),
    "local iterator": lambda w, x: sum(x * k for k in itertools.chain([1], [w.level])),
    "getattr": lambda w, x: x * getattr(w, "level", 0),
    "getattr default": lambda w, x: x * getattr(w.space, "odd", 5),
    "hasattr": lambda w, x: x * hasattr(w.space, "odd"),
    "format field": lambda w, x: x * float("{0.level}".format(w)),  # noqa: UP030, UP032
    "Linear": lambda w, x: w.linear(x),
    "Dropout.p": lambda w, x: w.dropout(x),
    "training": lambda w, x: w.phased(x),
    "layer setting": lambda w, x: w.leaky(-x.abs()),
    "batch norm": lambda w, x: w.norm(x),
    "new hook": lambda w, x: w.hooked(x),
    "new sublayer": lambda w, x: w.growing(x),
    "swapped sublayer": lambda w, x: w.replaced(x),
    "swapped parameter": lambda w, x: w.reweighted(x),
    "swapped forward": lambda w, x: w.overridden(x),
    "frozen parameter": lambda w, x: w.frozen(x),
    "layer's class attribute": lambda w, x: w.scaling(x),
    "parameters": lambda w, x: x * sum(p.sum() for p in w.reweighted.parameters()),
    "slice of layers": lambda w, x: w.growing[1:](x),
    "layer made inside": lambda w, x: nn.Softmax()(x),
    "attention": lambda w, x: w.attention(x[None]),
    "tensor's values": lambda w, x: x * w.tensor,
    "rebound tensor": lambda w, x: x * w.rebound,
    "tensor read by Python": lambda w, x: x * float(w.rate),
    "tensor decides": lambda w, x: x + 1 if w.rate > 1 else x - 1,
    "tensor's shape": lambda w, x: x * w.resized.shape[0],
    "tensor's flag": lambda w, x: x * w.frozen.weight.stop_gradient,
    "tensor's attribute": lambda w, x: x * w.tagged.amount,
    "edited buffer": lambda w, x: x + w.total.add_(x.detach().mean(0)),
    "random op": lambda w, x: x * ops.rand(x.shape) + ops.randn([3]),
    "unused random op": lambda w, x: [ops.rand([2]), x * 2][1],
    "constant result": lambda w, x: (x * 2, ops.ones([2]), core.to_tensor([1.0])),
    "equal results": lambda w, x: (x * 2, x * 2),
    "argument as result": lambda w, x: (x, x[0], x.detach()),
    "nested result": lambda w, x: {"a": [Pair(x * 2, None)], "b": Record(x + 1), "c": w.level},
    "message": lambda w, x: module.require_rank(x),
    "size": lambda w, x: x.reshape([x.shape[0] * 3]) / x.shape[0],
    "size as result": lambda w, x: (x * 2, x.shape, x.shape[0] / 2, x.shape[0] > 3),
    "len": lambda w, x: x.sum() / len(x) * math.sqrt(len(x)),
    "size decides": lambda w, x: w.linear(x) if x.shape[0] > 3 else w.other(x),
    "size's type": lambda w, x: x * isinstance(x.shape[0], int),
    "size's type in a callback": lambda w, x: x * w.within(w.protocols, sum(map(is_int, x.shape))),
    "size as key": lambda w, x: x * {2: 5}.get(x.shape[0], 1),
    "size as text": lambda w, x: x * len(str(x.shape[0] ** 2)),
    "size as count": lambda w, x: sum(x[at] * at for at in range(x.shape[0])),
    "size with integers": lambda w, x: (x.astype("int32") * len(x), x.astype("int32") / len(x)),
    "size with halves": lambda w, x: x.astype("float16") * (len(x) / 4) + len(x),
    "size with booleans": lambda w, x: ((x > 0) * len(x), x.astype("uint8") + len(x) / 2),
    "size as value": lambda w, x: (ops.full([2], len(x)), core.to_tensor([len(x) / 3, 1])),
    "size as bound": lambda w, x: (ops.arange(len(x)), x.clip(max=len(x) / 8), x ** len(x)),
    "size as scalar": lambda w, x: (core.to_tensor(len(x)), ops.scale(x, len(x))),
    "squeeze": lambda w, x: ((x * 1).squeeze_(), x.squeeze(), ops.squeeze(x, 0)),
    "squeeze in place": lambda w, x: (x * 1).squeeze_(),
    "broadcast size": lambda w, x: x[1:2].sum() + x[-1:] * x + x * w.linear.weight[:1],
}

NEEDING_SIZES = {
    *("size's type in a callback", "size as key", "size as text", "size as count"),
    *("squeeze", "squeeze in place"),
}

# These may run either way.
OTHERS = {
    "ChainMap": lambda w, x: x * w.chained["a"],
    "long list": lambda w, x: x * w.long[0],
    "large array": lambda w, x: x * float(w.big[0]),
    "array of objects": lambda w, x: x * w.objects[0, 0],
    "bytearray": lambda w, x: x * w.bytes[0],
    "list subclass": lambda w, x: x * sum(w.loud),
    "mapping proxy": lambda w, x: x * w.proxy["a"],
    "dict view": lambda w, x: x * sum(w.view),
    "weak reference": lambda w, x: x * w.weak().hidden,
    "thread local": lambda w, x: x * w.local.amount,
    "__getattribute__": lambda w, x: x * w.intercepting.anything,
    "cached property": lambda w, x: x * w.once,
    "classmethod": lambda w, x: x * w.from_class(),
    "lru_cache": lambda w, x: x * w.cached(),
    "environ": lambda w, x: x * float(os.environ[VARIABLE]),
    "getenv": lambda w, x: x * float(os.getenv(VARIABLE)),
    "computed name": lambda w, x: x * getattr(w.space, "amo" + "unt".lower()),
    "function by name": lambda w, x: getattr(F, w.which)(x),
    "attrgetter": lambda w, x: x * operator.attrgetter("space.amount")(w),
    "vars": lambda w, x: x * sum(vars(w.space).values()),
    "__dict__": lambda w, x: x * sum(w.space.__dict__.values()),
    "globals": lambda w, x: x * sum(map(float, [globals()["module"].SCALE])),
    "sys.modules": lambda w, x: x * sys.modules["probing_world"].SCALE,
    "eval": lambda w, x: x * eval("w.lev" + "el"),
    "import": lambda w, x: module.imported(x),
    "copy": lambda w, x: x * copy.deepcopy(w.record).amount,
    "asdict": lambda w, x: x * sum(dataclasses.asdict(w.record).values()),
    "repr": lambda w, x: x * float(repr(w.record)[14:-1]),
    "try": lambda w, x: module.guarded_division(x, w.level - 2),
    "try on data": lambda w, x: module.gather_or_first(x, (x[0, :1] > 0).astype("int64") * 9),
    "recompute": lambda w, x: recompute(w.scaled, x),
    "PyLayer": lambda w, x: Steep.apply(x),
    "grad": lambda w, x: autograd.grad((x * x * w.level).sum(), x, create_graph=True)[0],
    "gradient hook": lambda w, x: [x.register_hook(lambda g: g * w.level), x * 2][1],
    "stored gradient": lambda w, x: w.linear(x) * (w.linear.bias.grad is None),
    "training step": lambda w, x: w.train(x.detach()),
    "cell": lambda w, x: w.rnn(x[None])[0],
    "lazy layer": lambda w, x: w.lazy(x),
    "new parameters": lambda w, x: nn.Linear(3, 2)(x),
    "spectral norm": lambda w, x: w.spectral(x),
    "weight norm": lambda w, x: w.weight_normed(x),
    "stored tensor": lambda w, x: w.remembering(x),
    "mode switched": lambda w, x: w.toggle(x),
    "counter": lambda w, x: x * w.step(),
    "layer's counter": lambda w, x: x * w.remembering.count(),
    "global counter": lambda w, x: x * module.count_globally(),
    "same value written": lambda w, x: x * w.reset(),
    "same item written": lambda w, x: x * put(w.short, 0, 1.0),
    "append": lambda w, x: [w.log.append(1), x * 2][1],
    "append tensor": lambda w, x: [w.log.append(x * 2), x * 2][1],
    "store item": lambda w, x: put(w.written, "last", x * 2),
    "setattr": lambda w, x: [setattr(w.steps, "n", w.level), x * 2][1],
    "reorder": lambda w, x: [w.ordered.move_to_end(next(iter(w.ordered))), x * 2][1],
    "defaultdict": lambda w, x: x + w.defaults[len(w.defaults)],
    "edit array": lambda w, x: x * float(np.add(w.tally, 1, out=w.tally)[0]),
    "iterator": lambda w, x: x * next(w.counter),
    "outer generator": lambda w, x: x * next(w.generator),
    "context manager": lambda w, x: w.within(w.logged(), x),
    "print": lambda w, x: [print("rows", len(x), x.sum()), x * 2][1],
    "print in a callback": lambda w, x: [*map(print, "ab"), x * 2][2],
    "stream": lambda w, x: x * w.text.write("a"),
    "stdout": lambda w, x: x * sys.stdout.write("a"),
    "logger": lambda w, x: [w.logger.error("a"), x * 2][1],
    "warning": lambda w, x: [warnings.warn("a", stacklevel=1), x * 2][1],
    "queue": lambda w, x: [w.queue.put(1), x * 2][1],
    "file": lambda w, x: [pathlib.Path(w.folder, str(len(os.listdir(w.folder)))).touch(), x][1],
    "tofile": lambda w, x: [np.ones(1).tofile(f"{w.folder}/{w.level}"), x * 2][1],
    "save": lambda w, x: [files.save({}, f"{w.folder}/{len(os.listdir(w.folder))}"), x * 2][1],
    "untaken file": lambda w, x: open(f"{w.folder}/a", "w").close() if x.sum() > 99 else x * 2,
    "untaken append": lambda w, x: w.log.append(1) if x.sum() > 99 else x * 2,
    "untaken parameter": lambda w, x: w.linear(x) if x.sum() < 99 else w.other(x),
    "random in a branch": lambda w, x: x * ops.rand([3]) if x.sum() > 0 else x,
    "loop on data": lambda w, x: module.halve_until_small(x),
    "raise on data": lambda w, x: module.require_small(x * w.level),
    "op fails on data": lambda w, x: w.norm(w.dropout(x))[(x[0, :1] > 0).astype("int64") * 9],
    "size from data": lambda w, x: (x[x > 0].squeeze(), isinstance(x[x > 0].shape[0], int)),
    "item": lambda w, x: (x * x.sum().item(), float(x.sum()), int(x.sum())),
    "numpy": lambda w, x: x * float(x.numpy().sum()),
    "random": lambda w, x: x * random.random(),
    "shuffle": lambda w, x: x * random.sample([1, 2, 3, 4], 1)[0],
    "np.random": lambda w, x: x * float(np.random.rand()),
    "np generator": lambda w, x: x * float(w.random.random()),
    "seed": lambda w, x: [core.seed(3), x * ops.rand([3])][1],
    "random state": lambda w, x: x * ops.rand([3]) * core.get_rng_state()[0].draws,
    "clock": lambda w, x: [w.log.append(time.time() > 0), x * 2][1],
    "date": lambda w, x: x * (datetime.datetime.now().year > 0),
    "auto_cast": lambda w, x: w.within(amp.auto_cast(), w.linear(x)),
    "type": lambda w, x: x * (type(x) is core.Tensor),
    "__class__": lambda w, x: x * len(x.__class__.__name__),
    "Variable": lambda w, x: x * isinstance(x, static.Variable),
    "is_leaf": lambda w, x: x * x.detach().is_leaf,
    "tensor as text": lambda w, x: x * len(str(x)),
    "tagged result": lambda w, x: module.tag(x * 2),
    "new array": lambda w, x: (x * 2, np.zeros(2)),
    "new set": lambda w, x: (x * 2, {1}),
    "outer list": lambda w, x: (x * 2, w.log),
    "list twice": lambda w, x: [[x * 2]] * 2,
}


def is_int(size):
    return isinstance(size, int)


@pytest.mark.parametrize("spec", [None, [InputSpec([None, 3])]], ids=["fixed", "varying"])
@pytest.mark.parametrize("name", [*REPLAYED, *OTHERS])
def test_every_call_equals_an_eager_one(name, spec, tmp_path, capsys, monkeypatch):
    monkeypatch.setenv(VARIABLE, "0")
    probe, rows = (REPLAYED | OTHERS)[name], [2, 5, 4, 1, 3, 2] if spec else [2] * 6
    convert = functools.partial(jit.to_static, input_spec=spec)
    expected, _ = history(probe, lambda f: f, rows, tmp_path / "eager", capsys)
    actual, function = history(probe, convert, rows, tmp_path / "static", capsys)
    assert_same(actual, expected)
    if name in REPLAYED:
        assert function.fallback_reason is None
        # One for each state of the world, and for each outcome of a test on the size.
        most = 6 if spec and name in NEEDING_SIZES else 3
        assert function.get_traced_count() <= most
