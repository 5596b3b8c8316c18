"""As much of HTCondor's wire protocol as it takes to fill and query a collector on loopback."""

from __future__ import annotations

import enum
import socket
import struct
from collections.abc import Iterable, Iterator

from matchmaker.bench.text_ads import TextAd

LOOPBACK = "127.0.0.1"
TIMEOUT_SECONDS = 600
INTEGER = struct.Struct(">q")
PACKET_HEADER = struct.Struct(">?I")  # whether the packet ends its message, and its length


class Command(enum.IntEnum):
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


def message(command: Command, *ads: TextAd) -> bytes:
    body = INTEGER.pack(command) + b"".join(map(_encode, ads))
    return PACKET_HEADER.pack(True, len(body)) + body


def _encode(ad: TextAd) -> bytes:
    """A count, that many assignments, and two unused type names."""
    lines = "".join(f"{name} = {value}".replace("\0", "") + "\0" for name, value in ad.items())
    return INTEGER.pack(len(ad)) + lines.encode(errors="surrogateescape") + b"\0\0"


def _decode(body: bytes) -> Iterator[TextAd]:
    """The answer to a query: ads, each after a flag that is 0 at the end."""
    position = 0
    while INTEGER.unpack_from(body, position)[0]:
        (count,) = INTEGER.unpack_from(body, position + INTEGER.size)
        position += 2 * INTEGER.size
        lines = []
        for _ in range(count + 2):
            end = body.index(0, position)
            lines.append(body[position:end].decode(errors="surrogateescape").partition(" = "))
            position = end + 1
        yield {name: value for name, _, value in lines[:count]}


def receive(link: socket.socket, seconds: float = TIMEOUT_SECONDS) -> bytes:
    """One whole message."""
    link.settimeout(seconds)
    packets, finished = [], False
    with link.makefile("rb") as stream:
        while not finished:
            if len(header := stream.read(PACKET_HEADER.size)) < PACKET_HEADER.size:
                raise ConnectionError("an HTCondor daemon hung up in the middle of a message")
            finished, size = PACKET_HEADER.unpack(header)
            packets.append(stream.read(size))
    return b"".join(packets)


def connect(port: int) -> socket.socket:
    return socket.create_connection((LOOPBACK, port), TIMEOUT_SECONDS)


def send(port: int, messages: Iterable[bytes]) -> int:
    """Send the messages over one connection, and count them."""
    count = 0
    with connect(port) as link:
        for each in messages:
            link.sendall(each)
            count += 1
    return count


def query(port: int, command: Command, *names: str) -> list[TextAd]:
    """A collector's ads of one kind: whole, or only the named attributes."""
    request = {"MyType": '"Query"', "Requirements": "true"}
    if names:
        request["Projection"] = f'"{" ".join(names)}"'
    with connect(port) as link:
        link.sendall(message(command, request))
        return list(_decode(receive(link)))
