"""The clients of the soak run: libupsi over TLS, on connections that can misbehave."""

import ctypes as c
import os
import socket
import ssl
import struct
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

Fault = Literal["vanish", "stall", "garbage"]

_OPEN = c.CFUNCTYPE(c.c_int, c.c_void_p, c.c_void_p)
_MOVE = c.CFUNCTYPE(c.c_ssize_t, c.c_void_p, c.c_void_p, c.c_size_t)
_CLOSE = c.CFUNCTYPE(None, c.c_void_p)
_BLOCK_BYTES = 16
_KEPT_BYTES = 1 << 13


def _struct(**fields: Any) -> Any:
    return type("Struct", (c.Structure,), {"_fields_": list(fields.items())})


# As in protocols/library/upsi.h.
_Transport = _struct(size=c.c_size_t, context=c.c_void_p, open=_OPEN, read=_MOVE, write=_MOVE, close=_CLOSE)
_Options = _struct(
    size=c.c_size_t,
    server=c.POINTER(_Transport),
    second_server=c.c_void_p,
    state=c.c_char_p,
    protocol=c.c_char_p,
    memory=c.c_uint64,
    threads=c.c_size_t,
)
_Item = _struct(bytes=c.c_char_p, size=c.c_size_t)
_Discovery = _struct(found=c.POINTER(c.c_uint8), count=c.c_size_t)


@dataclass
class Connection:
    """With a fault, it vanishes, stalls or sends random bytes from its write number `fault_at` on."""

    port: int
    tls: ssl.SSLContext
    fault: Fault | None = None
    fault_at: int = 0
    stall_seconds: float = 0
    sent: bytearray = field(default_factory=bytearray)
    first_received: bytearray = field(default_factory=bytearray)
    _writes: int = 0

    def open(self, *_: object) -> int:
        try:
            plain = socket.create_connection(("127.0.0.1", self.port), timeout=120)
            plain.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            self._socket = self.tls.wrap_socket(plain, server_hostname="localhost")
        except OSError:
            return 1
        return 0

    def read(self, _: object, address: int, size: int) -> int:
        try:
            data = self._socket.recv(size)
        except OSError:
            return -1
        c.memmove(address, data, len(data))
        if len(self.first_received) < _KEPT_BYTES:
            self.first_received += data
        return len(data)

    def write(self, _: object, address: int, size: int) -> int:
        self._writes += 1
        fault = self.fault if self._writes > self.fault_at else None
        if fault == "vanish":
            return -1
        if fault == "stall" and self._writes == self.fault_at + 1:
            time.sleep(self.stall_seconds)
        data = os.urandom(size) if fault == "garbage" else c.string_at(address, size)
        self.sent += data
        try:
            self._socket.sendall(data)
        except OSError:
            return -1
        return size

    def close(self, _: object) -> None:
        self._socket.close()

    def used_evaluations(self) -> list[tuple[int, int]]:
        """The base phase and the number of each precomputed evaluation for which a request has left this client.

        They come from the bytes on the connection, and from neither party's files. The order of the messages is in
        protocols/service/messages.h and protocols/state/greeting.h.
        """
        sent, received = list(_messages(self.sent)), list(_messages(self.first_received))
        if len(sent) < 5 or len(received) < 7:
            return []
        wanted = struct.unpack("<7Q", sent[4])[-1]
        _decision, _database, base, _capacity, spent, *_ = struct.unpack("<8Q", received[6])
        has_asked = any(len(message) == wanted * _BLOCK_BYTES for message in sent[5:])
        return [(base, spent + n) for n in range(wanted)] if has_asked else []


def _messages(stream: bytearray) -> Iterator[memoryview]:
    rest = memoryview(stream)
    while len(rest) >= (end := 8 + int.from_bytes(rest[:8], "little")):
        yield rest[8:end]
        rest = rest[end:]


class Library:
    def __init__(self, path: Path) -> None:
        self._library = c.CDLL(str(path))
        self._library.upsi_status_name.restype = c.c_char_p

    def discover(self, connection: Connection, items: Sequence[str], state: Path | None) -> tuple[str, list[bool]]:
        """The status, and for each item whether it was found."""
        callbacks = _OPEN(connection.open), _MOVE(connection.read), _MOVE(connection.write), _CLOSE(connection.close)
        transport = _Transport(c.sizeof(_Transport), None, *callbacks)
        options = _Options(c.sizeof(_Options), c.pointer(transport), None, bytes(state) if state else None)
        array = (_Item * len(items))(*(_Item(item.encode(), len(item)) for item in items))
        result = c.POINTER(_Discovery)()
        status = self._library.upsi_discover(c.byref(options), array, c.c_size_t(len(items)), c.byref(result), None)
        found = [bool(flag) for flag in result.contents.found[: len(items)]] if result else []
        self._library.upsi_discovery_free(result)
        return self._library.upsi_status_name(status).decode(), found
