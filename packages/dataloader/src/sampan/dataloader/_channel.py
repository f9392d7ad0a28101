"""Messages and descriptors between the training process and one worker."""

from __future__ import annotations

import array
import os
import select
import socket
import struct
import weakref
from collections.abc import Callable, Sequence

from sampan.kernels.platform import at_fork

# The kernel's limit is 253.
MAX_DESCRIPTORS = 64
_LENGTH = struct.Struct("=Q")
_POLL_MS = 200

_open: weakref.WeakSet[socket.socket] = weakref.WeakSet()


def _close_inherited() -> None:
    """Let go of the parent's channels, so that their other ends notice when it dies."""
    for end in list(_open):
        end.close()


at_fork(after_in_child=_close_inherited)


class Channel:
    """One end of a socket pair. While it waits it calls ``check``, which may raise to give up."""

    def __init__(self, end: socket.socket) -> None:
        end.setblocking(False)
        self._end = end
        _open.add(end)

    def close(self) -> None:
        """Close this end. The other then gets EOFError."""
        self._end.close()

    def send(
        self, data: bytes, descriptors: Sequence[int] = (), check: Callable[[], object] = tuple
    ) -> None:
        """Send one message."""
        rest = memoryview(_LENGTH.pack(len(data)) + data)
        rights = [(socket.SOL_SOCKET, socket.SCM_RIGHTS, array.array("i", descriptors))]
        attached = rights if descriptors else []
        while rest:
            try:
                rest, attached = rest[self._end.sendmsg([rest], attached) :], []
            except BlockingIOError:
                self._wait(select.POLLOUT, check)
            except ConnectionError:
                raise EOFError from None

    def receive(self, check: Callable[[], object] = tuple) -> tuple[bytearray, list[int]]:
        """Return the next message, and its descriptors, which the caller must close."""
        descriptors: list[int] = []
        try:
            (length,) = _LENGTH.unpack(self._read(_LENGTH.size, descriptors, check))
            return self._read(length, descriptors, check), descriptors
        except BaseException:
            for descriptor in descriptors:
                os.close(descriptor)
            raise

    def _read(self, length: int, descriptors: list[int], check: Callable[[], object]) -> bytearray:
        data = bytearray(length)
        rest, room = memoryview(data), socket.CMSG_SPACE(4 * MAX_DESCRIPTORS)
        while rest:
            try:
                count, attached, flags, _ = self._end.recvmsg_into([rest], room)
            except BlockingIOError:
                self._wait(select.POLLIN, check)
                continue
            except ConnectionError:
                raise EOFError from None
            for _, _, rights in attached:
                descriptors += array.array("i", rights)
            if flags & socket.MSG_CTRUNC:
                raise OSError("DataLoader: too many open files to receive a batch. See ulimit -n.")
            if count == 0:
                raise EOFError
            rest = rest[count:]
        return data

    def _wait(self, event: int, check: Callable[[], object]) -> None:
        poller = select.poll()
        poller.register(self._end, event)
        while not poller.poll(_POLL_MS):
            check()
