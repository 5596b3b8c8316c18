"""Capturing a running HTCondor pool through its own tools."""

from __future__ import annotations

import os
import re
import shlex
import subprocess
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Final
from urllib.parse import quote

from classad import ClassAdException
from classad.formats import FilePath, read_file
from classad.model import Literal, decode, encode
from classad.syntax import unparse
from matchmaker.snapshot.folders import new_folder
from matchmaker.snapshot.knobs import POLICY_KNOB
from matchmaker.snapshot.snapshot import CONFIG_FILE, SCHEDD_CONFIGS, Snapshot, config_text

_PRIVATE: Final = re.compile(
    rb"(?:\w*ClaimId\w*|Capability|TransferKey|_condor_priv\w*|(?:orig_|Orig)?Env(?:ironment)?)\s*=",
    re.IGNORECASE,
)
_SETTING: Final = re.compile(r"^([\w.]+) *(?:= ?(.*)|@=(\w+)\n((?s:.*?))\n@\3)$", re.MULTILINE)


class CaptureError(ClassAdException):
    """One of HTCondor's tools failed."""


class _Tools:
    def __init__(self, pool: str | None, announce: Callable[[str], None]) -> None:
        self._pool, self._announce = ["-pool", _operand(pool)] if pool else [], announce

    def lines(self, tool: str, *arguments: str) -> Iterator[bytes]:
        command = [tool, *self._pool, *arguments]
        self._announce(shlex.join(command))
        with tempfile.TemporaryFile() as output:
            try:
                done = subprocess.run(
                    command, stdin=subprocess.DEVNULL, stdout=output, stderr=subprocess.PIPE, check=False
                )
            except FileNotFoundError:
                raise CaptureError(
                    f"{tool} is not on the PATH; run this where HTCondor's tools are"
                ) from None
            output.seek(0)
            if done.returncode:
                words = decode(done.stderr or output.read(2000)).strip()
                raise CaptureError(f"`{shlex.join(command)}` failed with status {done.returncode}: {words}")
            yield from output

    def append_ads(self, path: Path, tool: str, *arguments: str) -> None:
        with path.open("ab") as file:
            file.writelines(
                line for line in self.lines(tool, *arguments, "-long") if not _PRIVATE.match(line)
            )
            file.write(b"\n")

    def save_knobs(self, path: Path, subsystem: str, *arguments: str) -> None:
        """Only the knobs that bear on a cycle: the rest of a config is none of a snapshot's business."""
        dump = decode(
            b"".join(self.lines("condor_config_val", f"-{subsystem}", *arguments, "-dump", "-expand"))
        )
        values = {name.upper(): line or block for name, line, _, block in _SETTING.findall(dump)}
        values |= {
            name.removeprefix(f"{subsystem.upper()}."): value for name, value in values.items() if "." in name
        }
        named = re.findall(r"[^\s,]+", values.get("NEGOTIATOR_MATCH_EXPRS", "").upper())
        kept = {"NEGOTIATOR_MATCH_EXPRS", "NEGOTIATOR_CLASSAD_USER_MAP_NAMES", "CLASSAD_USER_LIBS", *named}
        path.write_bytes(
            encode(config_text({k: v for k, v in values.items() if POLICY_KNOB.fullmatch(k) or k in kept}))
        )


def _operand(name: str) -> str:
    if name.startswith("-"):
        raise CaptureError(f"{name!r} cannot be the name of a pool or a daemon")
    return name


def _only_negotiator(path: Path) -> str:
    names = [str(ad.get("Name")) for ad in read_file(path)]
    if not names:
        raise CaptureError("condor_status found no such negotiator; is it running?")
    if len(names) > 1:
        raise CaptureError(f"the pool has {len(names)} negotiators; name one of {', '.join(sorted(names))}")
    return _operand(names[0])


def capture(
    folder: FilePath,
    pool: str | None = None,
    announce: Callable[[str], None] = lambda _: None,
    *,
    negotiator: str | None = None,
) -> Snapshot:
    """Write a new snapshot folder, whole or not at all. `announce` is told each command before it runs.

    `negotiator` is the name of the one to follow, in a pool that has several.
    """
    tools = _Tools(pool, announce)
    chosen = ["-constraint", f"Name == {unparse(Literal(negotiator))}"] if negotiator else []
    with new_folder(Path(folder)) as draft:
        tools.append_ads(draft / "negotiator.ads", "condor_status", "-negotiator", *chosen)
        named = "-name", _only_negotiator(draft / "negotiator.ads")
        tools.append_ads(draft / "schedds.ads", "condor_status", "-schedd")
        tools.save_knobs(draft / CONFIG_FILE, "negotiator", *named)
        tools.append_ads(
            draft / "priorities.ads", "condor_userprio", *named, "-negotiator", "-allusers", "-modular"
        )
        (draft / SCHEDD_CONFIGS).mkdir()
        (draft / "jobs.ads").touch()
        for schedd in read_file(draft / "schedds.ads"):
            name = _operand(str(schedd.get("Name")))
            tools.save_knobs(
                draft / SCHEDD_CONFIGS / f"{quote(name, safe='@')}.conf", "schedd", "-name", name
            )
            tools.append_ads(draft / "jobs.ads", "condor_q", "-name", name, "-allusers")
        tools.append_ads(draft / "slots.ads", "condor_status")
        Snapshot.read(draft)  # a folder that cannot be read is not kept
    return Snapshot.read(os.fspath(folder))
