"""Python state of every kind that a converted function might read or change."""

import collections
import contextlib
import dataclasses
import enum
import functools
import io
import itertools
import logging
import os
import queue
import threading
import types
import weakref

import numpy as np

from sampan import autograd, core, jit, nn
from sampan.core import ops
from sampan.nn import utils

SCALE = 1.0
COUNT = 0
VARIABLE = "SAMPAN_TEST_SCALE"
Pair = collections.namedtuple("Pair", "first second")


def scaled_globally(x):
    return x * SCALE


def count_globally():
    global COUNT
    COUNT += 1
    return COUNT


def guarded_division(x, divisor):
    try:
        return x * (1 / divisor)
    except ZeroDivisionError:
        return x


def gather_or_first(x, index):
    try:
        return ops.gather(x, index)
    except (IndexError, ValueError):
        return x[:1]


def imported(x):
    import probing_world

    return x * probing_world.SCALE


def put(place, key, value):
    place[key] = value
    return value


def tag(x):
    x.tag = 3
    return x


def require_small(x):
    if x.sum() > 8:
        raise ValueError(f"a {type(x).__name__} is too large")
    return x


def require_rank(x):
    if x.ndim != 2:
        raise ValueError(f"{x.name} is a {type(x).__name__} of another rank")
    return x * 2


def halve_until_small(x):
    while x.abs().max() > 0.3:
        x = x / 2
    return x


def without_gradient(x):
    with core.no_grad():
        y = x * 3
    return y * x


class Mode(enum.Enum):
    ADD = 1
    MULTIPLY = 2


@dataclasses.dataclass
class Record:
    amount: object


@dataclasses.dataclass(frozen=True, slots=True)
class Frozen:
    amount: float


class Slotted:
    __slots__ = ("amount",)


class AttrDict(dict):
    def __getattr__(self, name):
        return self[name]


class LoudList(list):
    def __iter__(self):
        return iter([SCALE])


class Descriptor:
    def __get__(self, instance, owner):
        return instance.hidden


class Protocols:
    """Reaches its one value only through Python's special methods."""

    hidden = 1.0

    def __getitem__(self, key):
        return self.hidden

    def __getattr__(self, name):
        if name.startswith("_"):
            raise AttributeError(name)
        return self.hidden

    def __call__(self, x):
        return x * self.hidden

    def __mul__(self, x):
        return x * self.hidden

    def __float__(self):
        return self.hidden

    def __index__(self):
        return int(self.hidden) % 2

    def __len__(self):
        return int(self.hidden)

    def __bool__(self):
        return self.hidden % 2 == 0

    def __iter__(self):
        yield self.hidden

    def __contains__(self, item):
        return item == self.hidden

    def __lt__(self, other):
        return self.hidden < other

    def __str__(self):
        return "a" * int(self.hidden)

    def __enter__(self):
        return self.hidden

    def __exit__(self, *_):
        return None


class Intercepting:
    def __getattribute__(self, name):
        return SCALE


class Built:
    def __init__(self):
        self.amount = SCALE


class Doubler:
    def factor(self):
        return 2.0


class Tripler(Doubler):
    def factor(self):
        return super().factor() * SCALE * 1.5


class Steep(autograd.PyLayer):
    @staticmethod
    def forward(context, x):
        return x * 1

    @staticmethod
    def backward(context, grad):
        return grad * SCALE


class Scaling(nn.Layer):
    amount = 1.0

    def forward(self, x):
        return x * self.amount


class Lazy(nn.Layer):
    def forward(self, x):
        if not hasattr(self, "inner"):
            self.inner = nn.Linear(3, 3)
        return self.inner(x)


class Remembering(nn.Layer):
    def __init__(self):
        super().__init__()
        self.total, self.calls = ops.zeros([3]), 0

    def forward(self, x):
        self.total = self.total + x.mean(0).detach()
        return x + self.total

    def count(self):
        self.calls += 1
        return self.calls


class Cell(nn.RNNCellBase):
    amount, state_shape = 1.0, (3,)

    def forward(self, x, state):
        return (x + state * self.amount,) * 2


def holder(**entries):
    return types.SimpleNamespace(**entries)


class World:
    """`advance` changes every value, so a probe that reads one unguarded gives a stale result."""

    described = Descriptor()
    shared = 1.0

    def __init__(self, folder):
        global COUNT
        COUNT, self.level, self.folder = 0, 0.0, str(folder)
        self.protocols, self.intercepting, self.slotted = Protocols(), Intercepting(), Slotted()
        self.table, self.ordered, self.attrs = {}, collections.OrderedDict(a=1, b=2), AttrDict()
        self.user_dict, self.chained = collections.UserDict(), collections.ChainMap(self.table)
        self.proxy, self.view = types.MappingProxyType(self.table), self.table.values()
        self.short, self.long, self.nested = [0], [0] * 2000, ([{"a": [0]}],)
        self.members, self.ring, self.loud = set(), collections.deque(maxlen=2), LoudList([0])
        self.array, self.big, self.bytes = np.ones(3, "float32"), np.ones(300_000), bytearray(1)
        self.row, self.objects = self.array[1:], np.array([[0]], object)
        self.record, self.space, self.module = Record(0), holder(), types.ModuleType("settings")
        self.weak, self.local = weakref.ref(self.protocols), threading.local()
        self.lookup, self.swapped = self.table.get, Doubler()
        self.partial = functools.partial(lambda x, k: x * k)
        self.cached = functools.lru_cache(lambda: self.level)
        self.by_default, self.by_keyword = (lambda x, k=0: x * k), (lambda x, *, k=0: x * k)
        self.recoded, self.marked = (lambda x: x), (lambda: None)
        self.sourceless = eval("lambda x: x * w.level", {"w": self})
        self.unconverted = jit.not_to_static(lambda x: x * self.level)
        self.inner = jit.to_static(lambda x: x * self.level)
        self.gradless = core.no_grad()(lambda x: x * self.level)
        level = 0

        def set_level(value):
            nonlocal level
            level = value

        self.set_level, self.enclosed = set_level, lambda: level
        self._make_layers()
        self._make_effects()
        self.advance()

    def _make_layers(self):
        self.linear, self.other, self.frozen = nn.Linear(3, 3), nn.Linear(3, 3), nn.Linear(3, 3)
        self.dropout, self.phased, self.leaky = nn.Dropout(), nn.Dropout(0.3), nn.LeakyReLU()
        self.norm, self.hooked, self.scaling = nn.BatchNorm1D(3), nn.Identity(), Scaling()
        self.growing, self.replaced = nn.Sequential(), nn.Sequential(nn.Tanh())
        self.reweighted, self.overridden, self.lazy = nn.Linear(3, 3), nn.Tanh(), Lazy()
        self.remembering, self.rnn = Remembering(), nn.RNN(Cell())
        self.attention = nn.TransformerEncoderLayer(3, 1, 4)
        self.spectral = utils.spectral_norm(nn.Linear(3, 3))
        self.weight_normed = utils.weight_norm(nn.Linear(3, 3))
        self.tensor, self.rate, self.total = ops.ones([3]), ops.ones([]), ops.zeros([3])
        self.resized, self.tagged = ops.ones([1]), ops.ones([1])

    def _make_effects(self):
        self.log, self.written, self.tally = [], {}, np.zeros(1)
        self.defaults = collections.defaultdict(int)
        self.counter, self.generator = itertools.count(1), (n for n in range(1, 99))
        self.text, self.queue, self.steps = io.StringIO(), queue.SimpleQueue(), holder(n=0)
        self.random, self.logger = np.random.default_rng(0), logging.Logger("probe")
        self.logger.addHandler(logging.StreamHandler(self.text))

    def advance(self):
        global SCALE
        self.level = SCALE = level = self.level + 1
        is_odd = bool(level % 2)
        self.hidden = self.protocols.hidden = self.slotted.amount = self.record.amount = level
        self.space.amount = self.module.amount = self.local.amount = self.marked.amount = level
        self.table["a"] = self.attrs["amount"] = self.user_dict["a"] = World.shared = level
        self.short[0] = self.long[0] = self.nested[0][0]["a"][0] = self.objects[0, 0] = level
        self.array[:] = self.big[0] = self.partial.keywords["k"] = self.rnn.cell.amount = level
        self.bytes[0], os.environ[VARIABLE] = int(level), str(level)
        self.members ^= {"a"}
        self.ring.append(level)
        self.ordered.move_to_end("a" if is_odd else "b")
        self.pair, self.fixed, self.scalar = Pair(level, 0), Frozen(level), np.float32(level)
        self.mode, self.zero = Mode.ADD if is_odd else Mode.MULTIPLY, 0.0 if is_odd else -0.0
        self.one, self.which = 1 if is_odd else 1.0, "relu" if is_odd else "tanh"
        self.swapped.__class__ = Doubler if is_odd else Tripler
        self.module.function = ops.sin if is_odd else ops.cos
        self.by_default.__defaults__, self.by_keyword.__kwdefaults__["k"] = (level,), level
        self.recoded.__code__ = ((lambda x: x + 1) if is_odd else (lambda x: x - 1)).__code__
        vars(self.space).update(odd=1) if is_odd else vars(self.space).pop("odd", 0)
        self.set_level(level)
        self.cached.cache_clear()
        self._advance_layers(level, is_odd)

    def _advance_layers(self, level, is_odd):
        self.dropout.p, self.leaky.negative_slope, Scaling.amount = level / 10, level, level
        self.phased.training = self.norm.training = self.frozen.weight.stop_gradient = is_odd
        self.hooked.register_forward_post_hook(lambda _, __, y: y + 1)
        self.growing.append(nn.Tanh())
        self.replaced[0] = nn.Sigmoid() if is_odd else nn.Tanh()
        self.reweighted.bias = core.Parameter(ops.full([3], level))
        self.overridden.forward = lambda x: x * level
        self.tensor.set_value(ops.full([3], level))
        self.rate.set_value(ops.full([], level))
        self.resized.data, self.tagged.amount = ops.ones([int(level)]), level
        self.rebound = ops.full([3], level)

    @property
    def computed(self):
        return self.level * 2

    @functools.cached_property
    def once(self):
        return self.level

    @classmethod
    def from_class(cls):
        return cls.shared

    @staticmethod
    def from_global():
        return SCALE

    def scaled(self, x):
        return x * self.level

    def levels(self):
        yield self.level

    @contextlib.contextmanager
    def logged(self):
        self.log.append("in")
        yield

    def within(self, manager, x):
        with manager as amount:
            return x * (amount or 1)

    def step(self):
        self.steps.n += 1
        return self.steps.n

    def reset(self):
        self.level = 1.0
        return 1

    def toggle(self, x):
        self.phased.eval()
        y = self.phased(x)
        self.phased.train()
        return y

    def train(self, x):
        loss = self.other(x).sum()
        loss.backward()
        for weight in self.other.parameters():
            weight.set_value(weight - 0.1 * weight.grad)
            weight.clear_grad()
        return loss.detach()

    def observe(self):
        """Return all that a probe may have changed."""
        layers = [x for x in vars(self).values() if isinstance(x, nn.Layer)]
        state = [x for layer in layers for x in layer.state_dict().values()]
        return [
            *(self.log, self.written, self.tally, dict(self.defaults), repr(self.counter)),
            *(self.text.getvalue(), self.queue.qsize(), self.steps.n, self.level, COUNT),
            *(sorted(os.listdir(self.folder)), self.total, list(self.ordered), self.short),
            *(self.remembering.total, self.remembering.calls, self.phased.training),
            [(x, x.grad, x.name) for x in state],
        ]
