"""Reads a pickle without trusting it.

Python's own reader allocates whatever a length says, keeps every array's bytes until the end, and
hands a file's state to NumPy unchecked. So this runs the opcodes itself. It calls only the
checked constructors of this package, and any classes that the caller allows.
"""

from __future__ import annotations

import codecs
import collections
import pickle
import pickletools
import re
import warnings
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from sampan.io.array_bytes import CHUNK, Reader, new_bytes
from sampan.io.errors import MAX_NESTING, Malformed, UnsafeFileError
from sampan.io.safe_pickle.classes import (
    StandIn,
    builtin_base,
    find_plain_class,
    instantiate,
    restore,
    stand_in_class,
)
from sampan.io.safe_pickle.constructors import (
    CONSTRUCTORS,
    GLOBALS,
    ArrayBytes,
    Deferred,
    encode,
    plain_name,
    require_plain_data,
)
from sampan.io.safe_pickle.paddle_types import PaddleTypes

_OPCODES = {ord(opcode.code): opcode for opcode in pickletools.opcodes}
_CONSTANTS = {"NONE": None, "NEWTRUE": True, "NEWFALSE": False}
_EMPTY: dict[str, Callable[[], Any]] = {"DICT": dict, "LIST": list, "SET": set, "TUPLE": tuple}
_LENGTHS = {"bytes4": "I", "bytes8": "Q", "bytearray8": "Q", "string4": "i"}
_LENGTHS |= {"unicodestring4": "I", "unicodestring8": "Q"}
_NUMBERS = {"INT", "BININT", "BININT1", "BININT2", "LONG", "LONG1", "LONG4", "FLOAT", "BINFLOAT"}
_LONGEST_LINE = 1 << 12
# Hashing a tuple visits each item each time that it occurs, however few bytes say so.
_REPEATED_ITEMS = 1 << 24
# Opcodes that push a small number or a constant, of which Python's reader can take a whole run.
_SCALAR_RUN = re.compile(rb"(?:K.|M..|J....|G.{8}|[N\x88\x89])*", re.DOTALL)
_RUN_START, _RUN_BYTES = 16, 1 << 12

HOLDS_OBJECTS = "sampan: calls load as stand-ins"
"""What `save` pushes and pops first if it wrote calls. Any other file's calls refuse the file."""


class _Source:
    """What `pickletools` reads an opcode's argument from."""

    def __init__(self, reader: Reader) -> None:
        self.read, self._reader = reader.read, reader

    def readline(self) -> bytes:
        return self.read(self._reader.peek(_LONGEST_LINE).find(b"\n") + 1)


def by_name(classes: Iterable[type]) -> dict[str, Any]:
    """Return the classes under the names that a pickle has for them."""
    return {plain_name(each.__module__, each.__qualname__): each for each in classes}


class Unpickler:
    """Runs the opcodes of one pickle."""

    def __init__(
        self,
        reader: Reader,
        classes: Iterable[type] = (),
        values: bool = True,
        release: int | None = None,
    ) -> None:
        self._reader, self._values, self._allowed = reader, values, by_name(classes)
        self._largest_tuple = reader.left + _REPEATED_ITEMS
        self.paddle_types = PaddleTypes(release)
        self.stand_ins: dict[str, type[StandIn]] = {}
        self.accepts_calls = False
        self._constructors = dict(CONSTRUCTORS)
        # Plain classes and stand-ins, and their instances, by id.
        self._classes: dict[int, type] = {}
        self._instances: dict[int, Any] = {}
        # What allowed classes and functions returned, by id. Only these take any state and items.
        self._trusted: dict[int, Any] = {}
        self._stack: list[Any] = []
        self._marks: list[int] = []
        self._memo: dict[int, Any] = {}
        # Each tuple that holds another, with its depth and its size when written out.
        self._tuples: dict[int, tuple[Any, int, int]] = {}

    def run(self) -> Any:
        """Return the object."""
        source: Any = _Source(self._reader)
        numbers = 0
        while (opcode := _OPCODES.get(self._reader.read(1)[0])) and opcode.name != "STOP":
            if opcode.arg and opcode.arg.name in _LENGTHS:
                self._stack.append(self._payload(opcode.arg.name))
            else:
                self._step(opcode.name, opcode.arg and opcode.arg.reader(source))
            numbers = numbers + 1 if opcode.name in _NUMBERS or opcode.name in _CONSTANTS else 0
            if numbers == _RUN_START:
                numbers = 0
                self._read_scalars()
        if opcode is None or len(self._stack) != 1:
            raise Malformed("it is not a valid pickle")
        return self._stack[0]

    def _read_scalars(self) -> None:
        """Read on through a long list of numbers, at C's speed."""
        while (run := _SCALAR_RUN.match(self._reader.peek(_RUN_BYTES))) and run.end():
            self._stack += pickle.loads(b"(%bl." % self._reader.read(run.end()))

    def _payload(self, kind: str) -> Any:
        """Read text or bytes. An array's go straight into the memory that it will keep."""
        size, stack = self._reader.number(_LENGTHS[kind]), self._stack
        is_encoded = kind.startswith("unicode") and bool(stack) and stack[-1] is encode
        before = stack[-3 - is_encoded : len(stack) - is_encoded]
        if not (
            [type(each) for each in before[::2]] == [tuple, bool]
            and isinstance(before[1], np.dtype)
            and any(type(each) is Deferred for each in stack[-5 - is_encoded : -3 - is_encoded])
        ):
            plain = self._reader.read(size)
            if kind.startswith("byte"):
                return plain if kind.startswith("bytes") else bytearray(plain)
            return plain.decode("latin1" if kind == "string4" else "utf-8", "surrogatepass")
        if not self._values:
            self._reader.skip_array([size], np.dtype("u1"))
            return ArrayBytes(None)
        if not is_encoded:
            return ArrayBytes(self._reader.array([size], np.dtype("u1")))
        data, end = new_bytes(min(size, self._reader.left)), 0
        decoder = codecs.getincrementaldecoder("utf-8")()
        for start in range(0, size, CHUNK):
            part = decoder.decode(self._reader.read(min(CHUNK, size - start))).encode("latin1")
            data[end : end + len(part)] = np.frombuffer(part, "u1")
            end += len(part)
        return ArrayBytes(data[:end])

    def _take(self, count: int | None = None) -> list[Any]:
        """Pop so many items, or else those after the last mark."""
        start = self._marks.pop() if count is None else len(self._stack) - count
        if start < 0:
            raise Malformed("it is not a valid pickle")
        items, self._stack[start:] = self._stack[start:], []
        return items

    def _push(self, value: Any) -> None:
        if isinstance(value, (tuple, frozenset)):
            inner = [*filter(None, map(self._tuples.get, map(id, value)))]
            depth = 1 + max((each[1] for each in inner), default=0)
            size = len(value) + sum(each[2] for each in inner)
            if depth > MAX_NESTING or size > self._largest_tuple:
                raise Malformed(f"its tuples are too large, or nest deeper than {MAX_NESTING}")
            self._tuples[id(value)] = value, depth, size
        self._stack.append(value)

    def _step(self, name: str, argument: Any) -> None:
        stack = self._stack
        if name in _NUMBERS or name.endswith(("STRING", "UNICODE", "BYTES")):
            stack.append(argument)
        elif name.endswith("PUT") or name == "MEMOIZE":
            key = len(self._memo) if argument is None else argument
            self._memo[key] = stack[-1]
            if type(stack[-1]) is Deferred:
                stack[-1].keys.append(key)
        elif name.endswith("GET"):
            stack.append(self._memo[argument])
        elif name == "MARK":
            self._marks.append(len(stack))
        elif name.startswith("TUPLE"):
            self._push(tuple(self._take(int(name[5:]) if name[5:] else None)))
        elif name in _CONSTANTS or name.startswith("EMPTY_"):
            stack.append(_CONSTANTS[name] if name in _CONSTANTS else _EMPTY[name[6:]]())
        elif name.endswith("GLOBAL"):
            stack.append(self._find(*(argument.split(" ") if argument else self._take(2))))
        elif name in ("REDUCE", "NEWOBJ"):
            function, arguments = self._take(2)
            self._push(self._call(function, arguments, name == "NEWOBJ"))
        elif name == "BUILD":
            self._build(stack.pop())
        elif name.startswith("POP"):
            popped = self._take(1 if name == "POP" else None)
            self.accepts_calls |= any(type(x) is str and x == HOLDS_OBJECTS for x in popped)
        elif name not in ("PROTO", "FRAME"):
            self._fill(name)

    def _fill(self, name: str) -> None:
        items = self._take({"APPEND": 1, "SETITEM": 2}.get(name))
        if name in ("LIST", "DICT"):
            self._stack.append(_EMPTY[name]())
        target: Any = self._stack[-1] if self._stack else None
        is_trusted = id(target) in self._trusted
        if isinstance(target, StandIn) and name != "FROZENSET":
            if target._items is None:
                target._items = _EMPTY[{"AP": "LIST", "SE": "DICT"}.get(name[:2], "SET")]()
            target = target._items
        kind = builtin_base(type(target)) if id(target) in self._instances else type(target)
        if name == "FROZENSET":
            self._push(frozenset(items))
        elif name in ("APPEND", "APPENDS", "LIST") and (
            is_trusted or isinstance(target, (list, collections.deque))
        ):
            kind.extend(target, items)
        elif name in ("SETITEM", "SETITEMS", "DICT") and (is_trusted or isinstance(target, dict)):
            for key, value in zip(items[::2], items[1::2], strict=True):
                kind.__setitem__(target, key, value)
        elif name == "ADDITEMS" and isinstance(target, set):
            target.update(items)
        else:
            raise Malformed(f"it is not a valid pickle of plain data, as it has a stray {name}")

    def _find(self, module: str, name: str) -> Any:
        path = plain_name(module, name)
        for known in (self._allowed, GLOBALS, self.stand_ins):
            if path in known:
                return known[path]
        constructor: Callable[..., Any] | None = self.paddle_types.find(module, name)
        if module.startswith("numpy.random."):
            from sampan.io.safe_pickle import numpy_random

            if name in numpy_random.CLASSES:
                return numpy_random.CLASSES[name]
            constructor = numpy_random.CONSTRUCTORS.get(name)
        if constructor is not None:
            return self._constructors.setdefault(id(constructor), constructor)
        if (kind := find_plain_class(module, name)) is None:
            kind = self.stand_ins[path] = stand_in_class(module, name)
        return self._classes.setdefault(id(kind), kind)

    def _call(self, function: Any, arguments: Any, is_new: bool) -> Any:
        if type(arguments) is not tuple:
            raise Malformed("it is not a valid pickle")
        if id(function) in self._constructors:
            return self._constructors[id(function)](*arguments)
        if id(function) in self._classes:
            if issubclass(function, StandIn) and not (is_new or self.accepts_calls):
                raise UnsafeFileError(
                    f"it calls {function.__module__:.200}.{function.__name__:.200}, which is not "
                    "allowed, since that could run any code. If it is a class that you trust, "
                    "list it in allowed_classes"
                )
            made = instantiate(function, arguments, is_new)
            return self._instances.setdefault(id(made), made)
        if not any(function is each for each in self._allowed.values()):
            raise Malformed("it calls what is not a constructor")
        made = function.__new__(function, *arguments) if is_new else function(*arguments)
        return self._trusted.setdefault(id(made), made)

    def _build(self, state: Any) -> None:
        target = self._stack[-1]
        if type(target) is Deferred:
            self._stack[-1] = built = target.build(
                state if target.holds_objects else require_plain_data(state)
            )
            self._memo.update(dict.fromkeys(target.keys, built))
        elif id(target) in self._instances:
            restore(target, state)
        elif id(target) not in self._trusted:
            if not (isinstance(target, dict) and hasattr(target, "__dict__")):
                raise Malformed(f"it sets the state of a {type(target).__name__}")
        elif hasattr(target, "__setstate__"):
            target.__setstate__(state)
        else:
            attributes, slots = state if isinstance(state, tuple) else (state, None)
            for key, value in {**(attributes or {}), **(slots or {})}.items():
                object.__setattr__(target, key, value)


def unpickle(reader: Reader, classes: Iterable[type] = (), values: bool = True) -> Any:
    """Return the next object. Without ``values``, its large arrays are stand-ins."""
    classes, start = list(classes), reader.file.tell()
    unpickler = Unpickler(reader, classes, values)
    obj = unpickler.run()
    if unpickler.paddle_types.guesses and (release := unpickler.paddle_types.release):
        reader.rewind(start)
        unpickler = Unpickler(reader, classes, values, release)
        obj = unpickler.run()
    for chosen, other in unpickler.paddle_types.guesses.items():
        warnings.warn(
            f"load: a dtype was read as {chosen.label}, but may be {other.label}. Paddle 2 and 3 "
            "store one number for the two, and nothing in this file tells which wrote it.",
            stacklevel=5,
        )
    if names := ", ".join(sorted(unpickler.stand_ins)):
        warnings.warn(
            "load: some objects are stand-ins, with their data but no methods, since loading them "
            f"could run any code. If you trust the file, pass allowed_classes=[{names:.1000}].",
            stacklevel=5,
        )
    return obj
