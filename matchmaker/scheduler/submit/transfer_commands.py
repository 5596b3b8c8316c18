"""The submit commands that say which files go to and from the slot, and how.

Each `*_attrs` function reads a few commands that belong together, and returns the attributes that they make.
"""

from __future__ import annotations

import os
from collections.abc import Iterable
from functools import lru_cache
from typing import Final, NamedTuple

from matchmaker.config import size_in, split_at, split_words, unquote
from matchmaker.scheduler.model import GRID, URL, parse_remaps
from matchmaker.scheduler.submit.commands import Commands, JobAttrs
from matchmaker.scheduler.submit.container_commands import input_images
from matchmaker.scheduler.submit.execution_commands import (
    JAVA,
    VM,
    executable_kib,
    job_path,
    skips_file_checks,
    universe_of,
)

_MODES: Final = {
    **dict.fromkeys(("YES", "TRUE", "ALWAYS"), "YES"),
    **dict.fromkeys(("NO", "FALSE", "NEVER"), "NO"),
    **dict.fromkeys(("IF_NEEDED", "AUTO"), "IF_NEEDED"),
}
_TIMES: Final = {
    **dict.fromkeys(("ON_EXIT", "ONEXIT"), "ON_EXIT"),
    **dict.fromkeys(("ON_EXIT_OR_EVICT", "ALWAYS"), "ON_EXIT_OR_EVICT"),
    **dict.fromkeys(("ON_SUCCESS", "ONSUCCESS"), "ON_SUCCESS"),
}


class Stream(NamedTuple):
    """One of the three standard streams, with the commands for it."""

    attribute: str
    names: tuple[str, str]
    transfer_command: str
    stream_command: str


_STDIN: Final = Stream("In", ("input", "stdin"), "transfer_input", "stream_input")
STREAMS: Final = (
    _STDIN,
    Stream("Out", ("output", "stdout"), "transfer_output", "stream_output"),
    Stream("Err", ("error", "stderr"), "transfer_error", "stream_error"),
)


def stream_attrs(stream: Stream, commands: Commands) -> JobAttrs:
    attribute, command = stream.attribute, commands.spelling(*stream.names)
    name, is_streamed = commands.text(command) or os.devnull, commands.boolean(stream.stream_command)
    if not commands.boolean(stream.transfer_command, default=True) or name == os.devnull:
        return {attribute: name, f"Transfer{attribute}": False}
    _check(commands, command, [name], is_input=stream is _STDIN)
    return {attribute: name, f"Stream{attribute}": is_streamed}


def transfer_mode(commands: Commands) -> str:
    """Return `YES`, `NO` or `IF_NEEDED`."""
    if (own := commands.text("should_transfer_files")) is not None:
        if own.upper() not in _MODES:
            raise commands.error("should_transfer_files", "must be YES, NO or IF_NEEDED")
        return _MODES[own.upper()]
    mode = _MODES.get(commands.submitter.knob("SUBMIT_DEFAULT_SHOULD_TRANSFER_FILES").upper(), "IF_NEEDED")
    when = _TIMES.get((commands.text("when_to_transfer_output") or "").upper())
    return "YES" if (mode, when) == ("IF_NEEDED", "ON_EXIT_OR_EVICT") else mode


def mode_attrs(commands: Commands) -> JobAttrs:
    """Read whether files are transferred, and when the output is."""
    mode, own = transfer_mode(commands), commands.text("when_to_transfer_output")
    attrs: JobAttrs = {"ShouldTransferFiles": mode}
    if mode != "YES":
        attrs["FileSystemDomain"] = commands.submitter.platform.filesystem_domain
    if mode == "NO":
        if own and own.upper() not in ("NONE", "NULL"):
            raise commands.error("when_to_transfer_output", "contradicts should_transfer_files = NO")
        if universe_of(commands) not in (GRID, JAVA, VM) and commands.boolean("transfer_executable"):
            raise commands.error("transfer_executable", "contradicts should_transfer_files = NO")
        return attrs
    if commands.submitter.is_trial and (own or "").upper() == "NEVER":  # which condor_submit still lets pass
        own = None
    if (when := _TIMES.get((own or "ON_EXIT").upper())) is None:
        raise commands.error("when_to_transfer_output", "must be ON_EXIT, ON_EXIT_OR_EVICT or ON_SUCCESS")
    if (mode, when) == ("IF_NEEDED", "ON_EXIT_OR_EVICT"):
        raise commands.error("when_to_transfer_output", f"= {when} needs should_transfer_files = YES")
    return attrs | {"WhenToTransferOutput": when}


def listed_files(commands: Commands, command: str) -> list[str]:
    text = commands.text(command)
    return list(_split_list(text)) if text else []


@lru_cache(maxsize=4)  # several rules read each job's lists
def _split_list(text: str) -> tuple[str, ...]:
    return tuple(split_at(",", unquote(text)))


def _input_files(commands: Commands) -> list[str]:
    return listed_files(commands, "transfer_input_files") + input_images(commands)


def input_attrs(commands: Commands) -> JobAttrs:
    if not (files := _input_files(commands)):
        return {}
    if transfer_mode(commands) == "NO":
        raise commands.error("should_transfer_files", f"= NO rules out transferring {files[0]}")
    _check(commands, "transfer_input_files", files, is_input=True)
    return {"TransferInput": ",".join(files)}


def size_attrs(commands: Commands) -> JobAttrs:
    """Add up the executable and all the inputs, unless `disk_usage` says what they need."""
    if (text := commands.text("disk_usage")) is not None:
        if not (stated := size_in("K", text)):
            raise commands.error("disk_usage", f"must be a size of 1 KiB or more, not `{text}`")
        return {"DiskUsage": stated}
    names = _input_files(commands)
    stdin = commands.text(commands.spelling(*_STDIN.names))
    if stdin and commands.boolean(_STDIN.transfer_command, default=True):
        names.append(stdin)
    kib = executable_kib(commands)
    for name in names:
        if not URL.match(name):
            kib += commands.files.size_kib(job_path(commands, name))
    rounding = 1023 if commands.submitter.is_since(25, 1) else 0  # 24.12 rounds down, and 25.7 up
    return {"DiskUsage": kib, "TransferInputSizeMB": (kib + rounding) // 1024}


def output_attrs(commands: Commands) -> JobAttrs:
    """A list of `""` brings no file back, where no list at all brings every new one."""
    if commands.text("transfer_output_files") is None:
        return {}
    if transfer_mode(commands) == "NO":
        raise commands.error("transfer_output_files", "contradicts should_transfer_files = NO")
    files = listed_files(commands, "transfer_output_files")
    if _checks_files(commands):
        remaps, names = output_remaps(commands), (file.rpartition("/")[2] for file in files)
        places = [remaps.get(name, name) for name in names if name]
        _check(commands, "transfer_output_files", places, is_input=False)
    return {"TransferOutput": ",".join(files)}


def remap_attrs(commands: Commands) -> JobAttrs:
    text = unquote(commands.text("transfer_output_remaps") or "")
    return {"TransferOutputRemaps": text} if text else {}


def output_remaps(commands: Commands) -> dict[str, str]:
    """Return where each remapped file goes."""
    return parse_remaps(unquote(commands.text("transfer_output_remaps") or ""))


def checkpoint_attrs(commands: Commands) -> JobAttrs:
    code = commands.integer("checkpoint_exit_code")
    return {} if code is None else {"SuccessCheckpointExitCode": code, "WantFTOnCheckpoint": True}


def plugin_attrs(commands: Commands) -> JobAttrs:
    """List the kinds of URL for which the slot must have a plugin, since the job brings none."""
    destination = commands.text("output_destination")
    if destination and not URL.match(destination):
        commands.warn("output_destination", "must be a URL; for a folder there is output_directory")
    places = [*_input_files(commands), destination or "", *output_remaps(commands).values()]
    methods = {url["method"].lower(): url["method"] for url in map(URL.match, reversed(places)) if url}
    if not methods:
        return {}
    for plugin in split_at(";", commands.text("transfer_plugins") or ""):
        for method in split_words(plugin.partition("=")[0].lower()):
            methods.pop(method, None)
    wanted = ",".join(methods[key] for key in sorted(methods))
    return {"WantTransferPluginMethods": wanted} if wanted else {}


def _checks_files(commands: Commands) -> bool:
    """By default an input may appear, and an output's folder be made, between submission and start."""
    return not commands.submitter.is_on("SUBMIT_SKIP_FILECHECKS") and not skips_file_checks(commands)


def _check(commands: Commands, command: str, names: Iterable[str], *, is_input: bool) -> None:
    if not _checks_files(commands):
        return
    is_sound, verb = (commands.files.can_read, "read") if is_input else (commands.files.can_write, "written")
    for name in names:
        if not URL.match(name) and not is_sound(path := job_path(commands, name)):
            raise commands.error(command, f"names a file that cannot be {verb}: {path}")
