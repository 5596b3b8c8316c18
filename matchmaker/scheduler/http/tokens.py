"""The pool's two tokens: one that can do anything, and one that can only read."""

from __future__ import annotations

import enum
import os
import re
import secrets
import tempfile
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from classad import InputError

TOKEN_FILE, READ_TOKEN_FILE = "token", "read-token"
_TOKEN_PATTERN = re.compile(r"[\w.~+/=-]{32,512}", re.ASCII)


class Access(enum.Enum):
    """What the token of a request allows."""

    NONE = enum.auto()
    READ = enum.auto()
    WRITE = enum.auto()


@dataclass(frozen=True)
class Tokens:
    """A pool's bearer tokens. They are kept out of `repr`, and so out of logs."""

    write: str = field(repr=False)
    read: str = field(repr=False)

    @staticmethod
    def of_pool(folder: Path) -> Tokens:
        """Read the tokens in a pool's folder, and create any that is missing."""
        tokens = Tokens(_read_or_create(folder / TOKEN_FILE), _read_or_create(folder / READ_TOKEN_FILE))
        if tokens.read == tokens.write:
            raise InputError(
                f"{folder / READ_TOKEN_FILE}: is the same as {TOKEN_FILE}; delete it for a new one"
            )
        return tokens

    def access(self, offered: bytes) -> Access:
        """Return what the offered token allows. Both comparisons always run, in constant time."""
        writes = secrets.compare_digest(offered, self.write.encode())
        reads = secrets.compare_digest(offered, self.read.encode())
        if writes:
            return Access.WRITE
        return Access.READ if reads else Access.NONE


def parse_token(text: str, source: object) -> str:
    """Return the token in `text`. An error names the `source` but never the text, which may be a secret."""
    if not _TOKEN_PATTERN.fullmatch(text.strip()):
        raise InputError(f"{source}: a token is one line of 32 to 512 letters, digits and -._~+/=")
    return text.strip()


def read_token(path: Path) -> str:
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        return parse_token(file.read(4096), path)


def _read_or_create(path: Path) -> str:
    """Return the token in a file that only its owner can open, creating the file if need be."""
    if not path.exists():
        # The draft has mode 0600 from its creation, and is whole before it gets its name.
        with tempfile.NamedTemporaryFile("w", dir=path.parent, prefix=".token") as draft:
            print(secrets.token_urlsafe(32), file=draft, flush=True)
            os.fsync(draft.fileno())
            with suppress(FileExistsError):
                path.hardlink_to(draft.name)
    if path.stat().st_mode & 0o077:
        raise InputError(f"{path}: other users have access to this token; delete it for a new one")
    return read_token(path)
