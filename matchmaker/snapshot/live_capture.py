"""Captures a running HTCondor pool through its own command-line tools."""

from __future__ import annotations

import os
import re
import shlex
import subprocess
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Final

from classad import ClassAdException
from classad.formats import FilePath, read_file
from classad.model import Literal, decode, encode
from classad.syntax import unparse
from matchmaker.config import config_text, is_captured
from matchmaker.snapshot.folders import new_folder
from matchmaker.snapshot.snapshot import CONFIG_FILE, SCHEDD_CONFIGS, Snapshot, schedd_config_path

_SECRET_ATTRIBUTE: Final = re.compile(
    rb"(?:\w*ClaimId\w*|Capability|TransferKey|_condor_priv\w*|(?:orig_|Orig)?Env(?:ironment)?)\s*=",
    re.IGNORECASE,
)
# A knob in the output of `condor_config_val -dump`: `NAME = value`, or a block from `NAME @=tag` to `@tag`.
_DUMPED_KNOB: Final = re.compile(r"^([\w.]+) *(?:= ?(.*)|@=(\w+)\n((?s:.*?))\n@\3)$", re.MULTILINE)


class CaptureError(ClassAdException):
    """One of HTCondor's tools failed."""


class _CondorTools:
    """Runs the condor_* tools against one pool."""

    def __init__(self, pool: str | None, announce: Callable[[str], None]) -> None:
        self._pool_option = ["-pool", _safe_operand(pool)] if pool else []
        self._announce = announce

    def run(self, tool: str, *arguments: str) -> Iterator[bytes]:
        """Run a tool to its end, and then yield the lines that it printed."""
        command = [tool, *self._pool_option, *arguments]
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
                message = decode(done.stderr or output.read(2000)).strip()
                raise CaptureError(f"`{shlex.join(command)}` failed with status {done.returncode}: {message}")
            yield from output

    def append_ads(self, path: Path, tool: str, *arguments: str) -> None:
        """Add the ads that a tool prints to a file, without claim ids and job environments."""
        with path.open("ab") as file:
            file.writelines(
                line for line in self.run(tool, *arguments, "-long") if not _SECRET_ATTRIBUTE.match(line)
            )
            file.write(b"\n")

    def save_knobs(self, path: Path, subsystem: str, *arguments: str) -> None:
        """Write a daemon's knobs to a file: only those that bear on a cycle, since others may hold secrets."""
        dump = b"".join(self.run("condor_config_val", f"-{subsystem}", *arguments, "-dump", "-expand"))
        values = {name.upper(): line or block for name, line, _, block in _DUMPED_KNOB.findall(decode(dump))}
        # For this daemon, SUBSYSTEM.KNOB overrides KNOB.
        prefix = f"{subsystem.upper()}."
        values |= {
            name.removeprefix(prefix): value for name, value in values.items() if name.startswith(prefix)
        }
        match_exprs = re.findall(r"[^\s,]+", values.get("NEGOTIATOR_MATCH_EXPRS", "").upper())
        kept = {name: value for name, value in values.items() if is_captured(name) or name in match_exprs}
        path.write_bytes(encode(config_text(kept)))


def _safe_operand(name: str) -> str:
    """Return the name, unless a tool would take it for an option."""
    if name.startswith("-"):
        raise CaptureError(f"{name!r} cannot be the name of a pool or a daemon")
    return name


def _only_negotiator(path: Path) -> str:
    """Return the name in a file of negotiators' ads, which must hold exactly one."""
    names = [str(ad.get("Name")) for ad in read_file(path)]
    if not names:
        raise CaptureError("condor_status found no such negotiator; is it running?")
    if len(names) > 1:
        raise CaptureError(f"the pool has {len(names)} negotiators; name one of {', '.join(sorted(names))}")
    return _safe_operand(names[0])


def capture(
    folder: FilePath,
    pool: str | None = None,
    announce: Callable[[str], None] = lambda _: None,
    *,
    negotiator: str | None = None,
) -> Snapshot:
    """Write a new snapshot folder, whole or not at all. `announce` is called with each command before it runs.

    `negotiator` is the name of the one to follow, in a pool that has several.
    """
    tools = _CondorTools(pool, announce)
    constraint = ["-constraint", f"Name == {unparse(Literal(negotiator))}"] if negotiator else []
    with new_folder(Path(folder)) as draft:
        tools.append_ads(draft / "negotiator.ads", "condor_status", "-negotiator", *constraint)
        name_option = "-name", _only_negotiator(draft / "negotiator.ads")
        tools.append_ads(draft / "schedds.ads", "condor_status", "-schedd")
        tools.save_knobs(draft / CONFIG_FILE, "negotiator", *name_option)
        tools.append_ads(
            draft / "priorities.ads", "condor_userprio", *name_option, "-negotiator", "-allusers", "-modular"
        )
        (draft / SCHEDD_CONFIGS).mkdir()
        (draft / "jobs.ads").touch()
        for schedd in read_file(draft / "schedds.ads"):
            name = _safe_operand(str(schedd.get("Name")))
            tools.save_knobs(schedd_config_path(draft, name), "schedd", "-name", name)
            tools.append_ads(draft / "jobs.ads", "condor_q", "-name", name, "-allusers")
        tools.append_ads(draft / "slots.ads", "condor_status")
        Snapshot.read(draft)  # a folder that cannot be read is not kept
    return Snapshot.read(os.fspath(folder))
