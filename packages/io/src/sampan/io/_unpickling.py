"""Reads a pickle without trusting it.

Python's own reader allocates whatever a length says, keeps every array's bytes until the end, and
hands a file's state to NumPy unchecked. So this runs the opcodes itself. It calls only the
constructors in `_pickled`, and any classes that the caller allows.
"""

from __future__ import annotations

import codecs
import collections
import pickletools
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from sampan.io._bytes import CHUNK, Reader, new_bytes
from sampan.io._errors import MAX_NESTING, Malformed, UnsafeFileError
from sampan.io._pickled import CONSTRUCTORS, GLOBALS, Elements, Unbuilt, encode, plain_name

_OPCODES = {ord(opcode.code): opcode for opcode in pickletools.opcodes}
_CONSTANTS = {"NONE": None, "NEWTRUE": True, "NEWFALSE": False}
_EMPTY: dict[str, Callable[[], Any]] = {"DICT": dict, "LIST": list, "SET": set, "TUPLE": tuple}
_LENGTHS = {"bytes4": "I", "bytes8": "Q", "bytearray8": "Q", "string4": "i"}
_LENGTHS |= {"unicodestring4": "I", "unicodestring8": "Q"}
_NUMBERS = {"INT", "BININT", "BININT1", "BININT2", "LONG", "LONG1", "LONG4", "FLOAT", "BINFLOAT"}
_LONGEST_LINE = 1 << 12
# Hashing a tuple visits each item each time that it occurs, however few bytes say so.
_LARGEST_TUPLE = 1 << 24


class _Source:
    """What `pickletools` reads an opcode's argument from."""

    def __init__(self, reader: Reader) -> None:
        self.read, self._reader = reader.read, reader

    def readline(self) -> bytes:
        return self.read(self._reader.peek(_LONGEST_LINE).find(b"\n") + 1)


def by_name(classes: Iterable[type]) -> dict[str, Any]:
    """Return the classes under the names that a pickle has for them."""
    return {plain_name(each.__module__, each.__qualname__): each for each in classes}


class Machine:
    """Runs the opcodes of one pickle."""

    def __init__(self, reader: Reader, classes: Iterable[type] = (), values: bool = True) -> None:
        self._reader, self._values, self.allowed = reader, values, by_name(classes)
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
        while (opcode := _OPCODES.get(self._reader.read(1)[0])) and opcode.name != "STOP":
            if opcode.arg and opcode.arg.name in _LENGTHS:
                self._stack.append(self._payload(opcode.arg.name))
            else:
                self._step(opcode.name, opcode.arg and opcode.arg.reader(source))
        if opcode is None or len(self._stack) != 1:
            raise Malformed("it is not a valid pickle")
        return self._stack[0]

    def _payload(self, kind: str) -> Any:
        """Read text or bytes. An array's go straight into the memory that it will keep."""
        size, stack = self._reader.number(_LENGTHS[kind]), self._stack
        is_encoded = kind.startswith("unicode") and bool(stack) and stack[-1] is encode
        before = stack[-3 - is_encoded : len(stack) - is_encoded]
        if not (
            [type(each) for each in before[::2]] == [tuple, bool]
            and isinstance(before[1], np.dtype)
            and any(type(each) is Unbuilt for each in stack[-5 - is_encoded : -3 - is_encoded])
        ):
            plain = self._reader.read(size)
            if kind.startswith("byte"):
                return plain if kind.startswith("bytes") else bytearray(plain)
            return plain.decode("latin1" if kind == "string4" else "utf-8", "surrogatepass")
        if not self._values:
            self._reader.skip_array([size], np.dtype("u1"))
            return Elements(None)
        if not is_encoded:
            return Elements(self._reader.array([size], np.dtype("u1")))
        data, end = new_bytes(min(size, self._reader.left)), 0
        decoder = codecs.getincrementaldecoder("utf-8")()
        for start in range(0, size, CHUNK):
            part = decoder.decode(self._reader.read(min(CHUNK, size - start))).encode("latin1")
            data[end : end + len(part)] = np.frombuffer(part, "u1")
            end += len(part)
        return Elements(data[:end])

    def _take(self, count: int | None = None) -> list[Any]:
        """Pop so many items, or else those after the last mark."""
        start = self._marks.pop() if count is None else len(self._stack) - count
        if start < 0:
            raise Malformed("it is not a valid pickle")
        items, self._stack[start:] = self._stack[start:], []
        return items

    def _push(self, value: Any) -> None:
        if isinstance(value, (tuple, frozenset)):
            inner = [self._tuples.get(id(item), (item, 0, 1)) for item in value]
            depth = 1 + max((each[1] for each in inner), default=0)
            size = 1 + sum(each[2] for each in inner)
            if depth > MAX_NESTING or size > _LARGEST_TUPLE + len(value):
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
            if type(stack[-1]) is Unbuilt:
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
            self._take(1 if name == "POP" else None)
        elif name not in ("PROTO", "FRAME"):
            self._fill(name)

    def _fill(self, name: str) -> None:
        items = self._take({"APPEND": 1, "SETITEM": 2}.get(name))
        if name in ("LIST", "DICT"):
            self._stack.append(_EMPTY[name]())
        target: Any = self._stack[-1] if self._stack else None
        is_trusted = id(target) in self._trusted
        if name == "FROZENSET":
            self._push(frozenset(items))
        elif name in ("APPEND", "APPENDS", "LIST") and (
            is_trusted or isinstance(target, (list, collections.deque))
        ):
            target.extend(items)
        elif name in ("SETITEM", "SETITEMS", "DICT") and (is_trusted or isinstance(target, dict)):
            for key, value in zip(items[::2], items[1::2], strict=True):
                target[key] = value
        elif name == "ADDITEMS" and isinstance(target, set):
            target.update(items)
        else:
            raise Malformed(f"it is not a valid pickle of plain data, as it has a stray {name}")

    def _find(self, module: str, name: str) -> Any:
        path = plain_name(module, name)
        for known in (self.allowed, GLOBALS):
            if path in known:
                return known[path]
        return self._unknown(path)

    def _unknown(self, path: str) -> Any:
        raise UnsafeFileError(
            f"it refers to {path:.200}, which is not allowed, since loading it could run any "
            "code. If that is a class that you trust, list it in allowed_classes"
        )

    def _call(self, function: Any, arguments: Any, is_new: bool) -> Any:
        if type(arguments) is not tuple:
            raise Malformed("it is not a valid pickle")
        if id(function) in CONSTRUCTORS:
            return CONSTRUCTORS[id(function)](*arguments)
        if not any(function is each for each in self.allowed.values()):
            raise Malformed("it calls what is not a constructor")
        made = function.__new__(function, *arguments) if is_new else function(*arguments)
        return self._trusted.setdefault(id(made), made)

    def _build(self, state: Any) -> None:
        target = self._stack[-1]
        if type(target) is Unbuilt:
            self._stack[-1] = built = target.build(state)
            self._memo.update(dict.fromkeys(target.keys, built))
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
    return Machine(reader, classes, values).run()
