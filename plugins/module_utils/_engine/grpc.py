"""Just enough gRPC to ask a local daemon one question, since nodes need not have crictl."""

from __future__ import annotations

import socket
import struct
from typing import IO

PREFACE = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n"
DATA, HEADERS, RESET, SETTINGS, GO_AWAY, WINDOW_UPDATE = 0, 1, 3, 4, 7, 8
END_STREAM, ACKNOWLEDGED, END_HEADERS = 1, 1, 4
INITIAL_WINDOW_SIZE = 4
MAX_ANSWER = 32 << 20
# Protobuf's wire types, and the fields of a map's entry.
VARINT, FIXED_64, LENGTH_DELIMITED = 0, 1, 2
MAP_KEY, MAP_VALUE = 1, 2


class NoAnswer(Exception):
    """The daemon is unreachable, or refused the call."""


def _frame(kind: int, flags: int, stream: int, payload: bytes = b"") -> bytes:
    return len(payload).to_bytes(3, "big") + struct.pack(">BBI", kind, flags, stream) + payload


def _request(method: str, message: bytes, namespace: str) -> bytes:
    fields = {
        ":method": "POST",
        ":scheme": "http",
        ":path": method,
        ":authority": "localhost",
        "content-type": "application/grpc",
        "te": "trailers",
    }
    if namespace:
        fields["containerd-namespace"] = namespace
    # HPACK's plainest form: every name and value spelt out, each shorter than 127 bytes.
    block = b"".join(
        bytes([0, len(key)]) + key.encode() + bytes([len(text)]) + text.encode() for key, text in fields.items()
    )
    return (
        PREFACE
        + _frame(SETTINGS, 0, 0, struct.pack(">HI", INITIAL_WINDOW_SIZE, MAX_ANSWER))
        + _frame(WINDOW_UPDATE, 0, 0, struct.pack(">I", MAX_ANSWER))
        + _frame(HEADERS, END_HEADERS, 1, block)
        + _frame(DATA, END_STREAM, 1, struct.pack(">BI", 0, len(message)) + message)
    )


def _read_exactly(stream: IO[bytes], size: int) -> bytes:
    data = stream.read(size)
    if len(data) != size:
        raise NoAnswer("it closed the connection")
    return data


def call(path: str, method: str, message: bytes = b"", timeout: float = 10, namespace: str = "") -> bytes:
    """Send one request to the socket, and return the answer. Only containerd's own services need a `namespace`."""
    body = b""
    try:
        with socket.socket(socket.AF_UNIX) as connection:
            connection.settimeout(timeout)
            connection.connect(path)
            connection.sendall(_request(method, message, namespace))
            with connection.makefile("rb") as stream:
                while True:
                    length = int.from_bytes(_read_exactly(stream, 3), "big")
                    kind, flags, _stream = struct.unpack(">BBI", _read_exactly(stream, 6))
                    payload = _read_exactly(stream, length)
                    if kind == DATA:
                        body += payload
                    elif kind == SETTINGS and not flags & ACKNOWLEDGED:
                        connection.sendall(_frame(SETTINGS, ACKNOWLEDGED, 0))
                    elif kind in (RESET, GO_AWAY) or (kind == HEADERS and flags & END_STREAM):
                        break
    except OSError as error:
        raise NoAnswer(error.strerror or "timed out") from error
    # A refusal has trailers and no message, so the compressed headers need not be read.
    if len(body) < 5 or len(body) - 5 != int.from_bytes(body[1:5], "big"):
        raise NoAnswer("it refused the call")
    return body[5:]


def field(number: int, value: bytes) -> bytes:
    """Encode a length-delimited protobuf field of less than 16 KiB."""
    length = [len(value)] if len(value) < 128 else [len(value) & 127 | 128, len(value) >> 7]
    return bytes([number << 3 | LENGTH_DELIMITED, *length]) + value


class Message:
    """A protobuf message, read by field number."""

    def __init__(self, data: bytes) -> None:
        self._chunks: dict[int, list[bytes]] = {}
        self._numbers: dict[int, int] = {}
        at = 0
        while at < len(data):
            tag, at = _varint(data, at)
            if tag & 7 == VARINT:
                self._numbers[tag >> 3], at = _varint(data, at)
            elif tag & 7 == LENGTH_DELIMITED:
                length, at = _varint(data, at)
                self._chunks.setdefault(tag >> 3, []).append(data[at : at + length])
                at += length
            else:
                at += 8 if tag & 7 == FIXED_64 else 4

    def number(self, field: int) -> int:
        return self._numbers.get(field, 0)

    def text(self, field: int) -> str:
        return self._chunks.get(field, [b""])[-1].decode(errors="replace")

    def each(self, field: int) -> list[Message]:
        return [Message(chunk) for chunk in self._chunks.get(field, [])]

    def one(self, field: int) -> Message:
        return Message(self._chunks.get(field, [b""])[-1])

    def mapping(self, field: int) -> dict[str, str]:
        return {entry.text(MAP_KEY): entry.text(MAP_VALUE) for entry in self.each(field)}


def _varint(data: bytes, at: int) -> tuple[int, int]:
    """Return the number at this offset, and the offset after it."""
    value = 0
    for offset, byte in enumerate(data[at : at + 10]):
        value |= (byte & 127) << 7 * offset
        if byte < 128:
            return value, at + offset + 1
    return value, len(data)
