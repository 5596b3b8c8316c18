"""As much of HTCondor's wire protocol as it takes to fill and query a collector on loopback."""

from __future__ import annotations

import enum
import socket
import struct
from collections.abc import Iterable, Iterator

from matchmaker.bench.text_ads import TextAd

LOOPBACK = "127.0.0.1"
_TIMEOUT_SECONDS = 600
_INTEGER = struct.Struct(">q")
_PACKET_HEADER = struct.Struct(">?I")  # whether the packet ends its message, and its length


class CommandCode(enum.IntEnum):
    """The number that begins a message, and says what the daemon is to do."""

    UPDATE_SLOT = 0
    UPDATE_SCHEDD = 1
    QUERY_SLOTS = 5
    QUERY_SCHEDDS = 6
    UPDATE_SUBMITTER = 11
    QUERY_SUBMITTERS = 12
    INVALIDATE_SLOTS = 13
    INVALIDATE_SCHEDDS = 14
    INVALIDATE_SUBMITTERS = 18
    QUERY_NEGOTIATORS = 50
    RESCHEDULE = 421


def message(command: CommandCode, *ads: TextAd) -> bytes:
    """Return a command and its ads as a message of one packet."""
    body = _INTEGER.pack(command) + b"".join(map(_encode_ad, ads))
    return _PACKET_HEADER.pack(True, len(body)) + body


def _encode_ad(ad: TextAd) -> bytes:
    """Encode an ad as a count, that many assignments, and two unused type names."""
    lines = "".join(f"{name} = {value}".replace("\0", "") + "\0" for name, value in ad.items())
    return _INTEGER.pack(len(ad)) + lines.encode(errors="surrogateescape") + b"\0\0"


def _decode_ads(body: bytes) -> Iterator[TextAd]:
    """Yield the ads in the answer to a query. A flag comes before each, and a flag of 0 ends the answer."""
    position = 0
    while _INTEGER.unpack_from(body, position)[0]:
        (count,) = _INTEGER.unpack_from(body, position + _INTEGER.size)
        position += 2 * _INTEGER.size
        lines = []
        for _ in range(count + 2):  # the two type names follow the assignments
            end = body.index(0, position)
            lines.append(body[position:end].decode(errors="surrogateescape").partition(" = "))
            position = end + 1
        yield {name: value for name, _, value in lines[:count]}


def receive(connection: socket.socket, seconds: float = _TIMEOUT_SECONDS) -> bytes:
    """Read one whole message, and return it without its packets' headers."""
    connection.settimeout(seconds)
    packets, finished = [], False
    with connection.makefile("rb") as stream:
        while not finished:
            if len(header := stream.read(_PACKET_HEADER.size)) < _PACKET_HEADER.size:
                raise ConnectionError("an HTCondor daemon hung up in the middle of a message")
            finished, size = _PACKET_HEADER.unpack(header)
            packets.append(stream.read(size))
    return b"".join(packets)


def _connect(port: int) -> socket.socket:
    return socket.create_connection((LOOPBACK, port), _TIMEOUT_SECONDS)


def send(port: int, messages: Iterable[bytes]) -> None:
    """Send the messages over one connection."""
    with _connect(port) as connection:
        for encoded in messages:
            connection.sendall(encoded)


def query(port: int, command: CommandCode, *names: str) -> list[TextAd]:
    """Return a collector's ads of one kind: whole, or only the named attributes."""
    request = {"MyType": '"Query"', "Requirements": "true"}
    if names:
        request["Projection"] = f'"{" ".join(names)}"'
    with _connect(port) as connection:
        connection.sendall(message(command, request))
        return list(_decode_ads(receive(connection)))
