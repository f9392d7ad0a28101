import argparse
import collections
import dataclasses
import enum
import io as streams
import logging.config
import pickle
import random
import re
import shutil
import sys
import types

import numpy as np
import pytest

from sampan import io
from sampan.core import DType, Tensor, to_tensor
from sampan.core.random import GeneratorState

Pair = collections.namedtuple("Pair", "first second")
Phase = enum.Enum("Phase", "TRAIN TEST")
Access = enum.Flag("Access", "READ WRITE")
CALLS = []


@dataclasses.dataclass
class Settings:
    value: object

    def __post_init__(self):
        CALLS.append("init")


@dataclasses.dataclass(slots=True, frozen=True)
class Slotted:
    value: object


class Own:
    def __init__(self, value):
        self.value = value


class Hooked(Own):
    def __setstate__(self, state):
        CALLS.append("setstate")
        self.value = state["value"]


class Config(dict):
    def __setstate__(self, state):
        CALLS.append("setstate")


class Dotted(dict):
    __getattr__ = dict.__getitem__

    def __setitem__(self, key, value):
        CALLS.append("setitem")


class Lenient(dict):
    __getattr__ = dict.get


class Aliased(dict):
    def __init__(self, **items):
        super().__init__(items)
        self.__dict__ = self


class Ordered(collections.OrderedDict):
    pass


class History(list):
    pass


class Recorded:
    def __init__(self, *arguments):
        CALLS.append("init")

    def set_state_dict(self, state):
        pass


def saved(obj, *options, **settings):
    io.save(obj, file := streams.BytesIO(), *options, **settings)
    return streams.BytesIO(file.getvalue())


@pytest.mark.parametrize("protocol", [2, 4])
def test_tensors_come_back_from_every_container(protocol):
    x, boxed = to_tensor(2.0), np.empty(1, object)
    boxed[0] = x
    held = [collections.deque([x]), collections.defaultdict(list, {0: x}), Pair(x, 1), boxed]
    named = [kind(value=x) for kind in (types.SimpleNamespace, argparse.Namespace)]
    named += [kind(x) for kind in (Settings, Slotted, Own)]
    CALLS.clear()
    loaded = io.load(saved([*held, *named], protocol))
    assert list(map(type, loaded)) == list(map(type, held + named))
    found = [each[0] for each in loaded[:4]] + [each.value for each in loaded[4:]]
    assert [(type(each), each.item()) for each in found] == [(Tensor, 2)] * 9
    assert not CALLS


@pytest.mark.parametrize("protocol", [2, 4])
@pytest.mark.parametrize("kind", [Dotted, Lenient, Aliased, Ordered])
def test_a_programs_own_config_can_be_resumed_and_saved_again(kind, protocol):
    if kind in (Dotted, Lenient) and sys.version_info < (3, 11):
        pytest.skip("Python 3.10's own pickle fails on such a `__getattr__`")
    config = kind(rate=0.5, inner=kind(losses=History([to_tensor(2.0)])))
    CALLS.clear()
    for _ in range(2):
        config = io.load(saved({"config": config, "epoch": 1}, protocol))["config"]
    losses = config["inner"]["losses"]
    assert (type(config), type(losses), type(losses[0])) == (kind, History, Tensor)
    assert (list(config), config["rate"], CALLS) == (["rate", "inner"], 0.5, [])
    assert (vars(config) is config) == (kind is Aliased)


def test_an_attribute_may_lead_back_to_its_owner():
    tree = {"weight": to_tensor(2.0)}
    tree["child"] = Own(tree)
    loaded = io.load(saved(tree))
    assert loaded["child"].value is loaded
    assert loaded["weight"].item() == 2


def test_an_object_with_a_state_dict_is_saved_unless_it_is_a_layer_or_an_optimizer():
    assert type(io.load(saved({"schedule": Recorded()}))["schedule"]) is Recorded


@pytest.mark.parametrize("value", [Phase.TEST, Access.READ | Access.WRITE, argparse.Namespace()])
def test_sampan_and_python_read_each_others_values(value):
    assert io.load(saved([value])) == pickle.load(saved([value])) == [value]
    assert io.load(streams.BytesIO(pickle.dumps([value]))) == [value]


@pytest.mark.parametrize("protocol", [2, 4])
@pytest.mark.parametrize(
    "generator",
    [
        random.Random(1),
        np.random.RandomState(1),
        np.random.default_rng(1),
        *(np.random.Generator(getattr(np.random, x)(1)) for x in ("MT19937", "Philox", "SFC64")),
    ],
    ids=lambda each: type(getattr(each, "bit_generator", each)).__name__,
)
def test_random_generators_go_on_where_they_were(generator, protocol):
    generator.random()
    loaded = io.load(saved({"random": generator}, protocol))["random"]
    assert [loaded.random() for _ in range(9)] == [generator.random() for _ in range(9)]


def test_global_random_states_can_be_set_again():
    states = {"python": random.getstate(), "numpy": np.random.get_state()}
    loaded, expected = io.load(saved(states)), (random.random(), np.random.rand())
    random.setstate(loaded["python"])
    np.random.set_state(loaded["numpy"])
    assert (random.random(), np.random.rand()) == expected


class Call:
    def __init__(self, *reduced):
        self.reduced = reduced

    def __reduce__(self):
        return self.reduced


def test_a_generator_cannot_point_outside_its_state():
    function, arguments, state = np.random.RandomState(0).__reduce__()
    state["state"]["pos"] = -(10**9)
    with pytest.raises(io.DamagedFileError, match="position"):
        io.load(streams.BytesIO(pickle.dumps(Call(function, arguments, state))))


RANDOM_STATE = np.random.RandomState(0).__reduce__()[:2]


@pytest.mark.parametrize(
    "obj",
    [
        Call(eval, ("data", collections.defaultdict(Recorded))),
        Call(*RANDOM_STATE, collections.defaultdict(Recorded)),
        Call(
            *RANDOM_STATE, {"bit_generator": "MT19937", "state": argparse.Namespace(get=Recorded)}
        ),
        {"UnpackBigParamInfor@@": argparse.Namespace(items=Recorded)},
        {"weight": argparse.Namespace(__array__=Recorded)},
    ],
)
def test_a_class_that_a_file_holds_as_a_value_is_never_called(obj):
    CALLS.clear()
    with pytest.raises(io.DamagedFileError):
        io.load(streams.BytesIO(pickle.dumps(obj)))
    assert not CALLS


@pytest.mark.parametrize(
    "value",
    [Hooked(1), shutil.which, re.compile("a"), collections.UserList([1]), Config(a=1)],
    ids=lambda value: type(value).__name__,
)
def test_other_objects_are_stand_ins_until_they_are_allowed(value):
    CALLS.clear()
    with pytest.warns(UserWarning, match="allowed_classes"):
        file = saved({"weight": to_tensor(1), "other": value})
    with pytest.warns(UserWarning, match="stand-ins") as caught:
        loaded = io.load(file)
    assert (loaded["weight"].item(), CALLS) == (1, [])
    names = re.search(r"\[(.*)\]", str(caught[0].message))[1].split(", ")
    needed = [getattr(sys.modules[x.rpartition(".")[0]], x.rpartition(".")[2]) for x in names]
    file = saved([value], allowed_classes=needed)
    assert type(pickle.loads(file.getvalue())[0]) is type(value)
    assert type(io.load(file, allowed_classes=needed)[0]) is type(value)


def test_a_stand_in_has_the_data_and_runs_no_code():
    converting = logging.config.ConvertingDict(key={"()": "builtins.print"})
    data = pickle.dumps([Hooked(np.ones(1)), Config(rate=0.5), converting])
    with pytest.warns(UserWarning, match="stand-ins"):
        hooked, config, converting = io.load(streams.BytesIO(data))
    assert (hooked.value.tolist(), config.rate, dict(config)) == ([1], 0.5, {"rate": 0.5})
    config.rate = 0.25
    assert config["rate"] == 0.25
    assert converting["key"] == {"()": "builtins.print"}
    with pytest.raises(AttributeError, match=r"allowed_classes=\[.*Hooked\]"):
        hooked.method()
    with pytest.raises(ValueError, match="nothing was written"):
        saved(hooked)


def test_a_class_that_is_not_imported_stays_so(monkeypatch):
    file = saved([Settings(3), Phase.TEST])
    monkeypatch.delitem(sys.modules, __name__)
    with pytest.warns(UserWarning, match="Phase.*Settings"):
        settings, phase = io.load(file)
    assert __name__ not in sys.modules
    assert (settings.value, phase == Phase.TEST, phase == Phase.TRAIN) == (3, True, False)


@pytest.mark.parametrize("function", [CALLS.append, shutil.which, Settings])
def test_a_call_in_another_programs_file_is_refused(function):
    CALLS.clear()
    with pytest.raises(ValueError, match=r"allowed|method"):
        io.load(streams.BytesIO(pickle.dumps(Call(function, ("a",)))))
    assert not CALLS


def paddles(*objects):
    """Return a list as Paddle pickles it, from each object's module, class and state."""
    parts = (
        b"c%b\n%b\n)\x81%bb" % (module.encode(), name.encode(), pickle.dumps(state, 0)[:-1])
        for module, name, state in objects
    )
    return streams.BytesIO(b"\x80\x02(" + b"".join(parts) + b"l.")


def test_paddles_dtypes_are_read_by_the_release_that_the_file_shows():
    five, native = ("paddle", "dtype", 5), "paddle.base.libpaddle"
    assert io.load(paddles(five, ("paddle", "dtype", 6))) == [DType.FLOAT32, DType.FLOAT64]
    assert io.load(paddles(five, ("paddle", "dtype", 10))) == [DType.INT16, DType.FLOAT32]
    assert io.load(paddles((native, "VarDesc.VarType", 5))) == [DType.FLOAT32]
    with pytest.warns(UserWarning, match="read as float32, but may be int16"):
        assert io.load(paddles(five)) == [DType.FLOAT32]


def test_paddles_random_states_open():
    kind = "paddle.base.libpaddle", "GeneratorState"
    states = io.load(paddles(*((*kind, (-1, 5, 0, *x)) for x in ((), ([49],), ([50],)))))
    assert states[0] == GeneratorState(5, 0)
    assert ({state.seed for state in states}, len(set(states))) == ({5}, 3)
