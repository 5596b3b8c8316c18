"""The shell code that starts every batch job, and the words that tell it what to start.

A batch system splits, expands or takes for directives much of what it is given. So paths, variables and arguments
all travel as escaped words, which the script decodes and never evaluates.
"""

from __future__ import annotations

import os
import re

from matchmaker.scheduler.execution import CommandLine
from matchmaker.scheduler.grid.backend import Rejected

MAX_WORDS = 2000
MAX_BYTES = 64 * 1024
_MAX_PIECE_BYTES = 1000

# A word that begins with + is continued by the next.
PREPARE_JOB = r"""
left=$# joined=
while [ "$left" -gt 0 ]; do
  piece=$(printf '%b.' "${1#?}")
  joined=$joined${piece%.}
  case $1 in +*) ;; *) set -- "$@" "$joined"; joined= ;; esac
  shift
  left=$((left - 1))
done
cd "$1" || exit 126
exec <"$2" >"$3"
if [ "$3" = "$4" ]; then exec 2>&1; else exec 2>"$4"; fi
shift 4
"""
START_JOB = 'exec /usr/bin/env -- "$@"'


def encode_command(command: CommandLine) -> list[str]:
    """Return the arguments with which the script runs a command: its folder, streams, variables and argv."""
    variables = [f"{name}={value}" for name, value in command.env.items()]
    # env would take a program whose path holds = for one more variable.
    program = ["/usr/bin/nice", "-n", "0", *command.argv] if "=" in command.argv[0] else command.argv
    texts = [command.cwd, command.stdin, command.stdout, command.stderr, *variables, *program]
    raw = [os.fsencode(text) for text in texts]
    if len(raw) > MAX_WORDS or sum(map(len, raw)) > MAX_BYTES:
        raise Rejected(
            f"a grid job's arguments and variables are limited to {MAX_WORDS} words and {MAX_BYTES} bytes"
        )
    return [piece for word in raw for piece in _encode_word(word)]


def _encode_word(word: bytes) -> list[str]:
    """Cut a word into pieces, and write its unsafe bytes as the octal escapes of `printf %b`.

    The last piece begins with `:`, and the others with `+`.
    """
    parts = [word[start : start + _MAX_PIECE_BYTES] for start in range(0, len(word), _MAX_PIECE_BYTES)] or [
        b""
    ]
    escaped = [re.sub(rb"[^\w./=-]", lambda byte: b"\\0%03o" % byte[0][0], part).decode() for part in parts]
    return [*("+" + part for part in escaped[:-1]), ":" + escaped[-1]]
