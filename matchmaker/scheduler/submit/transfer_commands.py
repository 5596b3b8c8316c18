"""The submit commands that say which files go to and from the slot, and how."""

from __future__ import annotations

import re
from typing import Final

from matchmaker.scheduler.submit.commands import Commands, JobAttrs
from matchmaker.scheduler.submit.container_commands import input_images
from matchmaker.scheduler.submit.unsupported import RUNS_IN_PLACE

_FILE_LISTS: Final = {"transfer_input_files": "TransferInput", "transfer_output_files": "TransferOutput"}
# The plugin for `chtc+https://` is that for `https`.
_URL: Final = re.compile(r"(?:[a-z][a-z0-9+.-]*[+.-])?(?P<method>[a-z0-9]+)://.", re.IGNORECASE)


def transfer_attrs(commands: Commands) -> JobAttrs:
    """Our scheduler transfers no file, so but for a trial the lists name only files in the initial directory."""
    is_trial = commands.submitter.is_trial
    mode, when = _transfer_mode(commands)
    attrs: JobAttrs = {"ShouldTransferFiles": mode}
    if mode != "YES":
        attrs["FileSystemDomain"] = commands.submitter.platform.filesystem_domain
    if mode != "NO":
        attrs["WhenToTransferOutput"] = when
    for command, attribute in _FILE_LISTS.items():
        files = _files(commands, command)
        if not is_trial and (far := next((file for file in files if "/" in file.removeprefix("./")), None)):
            raise commands.error(command, f"is not supported for {far}: {RUNS_IN_PLACE}")
        if is_trial and files and mode == "NO":
            raise commands.error("should_transfer_files", f"= NO rules out transferring {files[0]}")
        if files:
            attrs[attribute] = ",".join(files)
    return attrs


def _transfer_mode(commands: Commands) -> tuple[str, str]:
    """Return whether files are transferred, and when the output is."""
    own = commands.text("should_transfer_files")
    default = commands.submitter.trial_knob("SUBMIT_DEFAULT_SHOULD_TRANSFER_FILES") or "IF_NEEDED"
    mode = (own or default).upper()
    mode = {"TRUE": "YES", "FALSE": "NO"}.get(mode, mode)
    if mode not in ("YES", "NO", "IF_NEEDED"):
        raise commands.error("should_transfer_files", "must be YES, NO or IF_NEEDED")
    when = "NEVER" if mode == "NO" else (commands.text("when_to_transfer_output") or "ON_EXIT").upper()
    if commands.submitter.is_trial and (mode, when) == ("IF_NEEDED", "ON_EXIT_OR_EVICT"):
        if own:
            raise commands.error("when_to_transfer_output", f"= {when} needs should_transfer_files = YES")
        mode = "YES"
    return mode, when


def _files(commands: Commands, command: str) -> list[str]:
    listed = (commands.text(command) or "").strip('"').split(",")
    files = [file.strip() for file in listed if file.strip()]
    return files + input_images(commands) if command == "transfer_input_files" else files


def plugin_attrs(commands: Commands) -> JobAttrs:
    """List the kinds of URL for which the slot must have a plugin, since the job brings none."""
    remaps = (commands.text("transfer_output_remaps") or "").strip('"').split(";")
    places = [
        *_files(commands, "transfer_input_files"),
        commands.text("output_destination") or "",
        *(remap.partition("=")[2].strip() for remap in remaps),
    ]
    methods = {url["method"].lower(): url["method"] for url in map(_URL.match, reversed(places)) if url}
    for plugin in (commands.text("transfer_plugins") or "").split(";"):
        for method in plugin.partition("=")[0].lower().replace(",", " ").split():
            methods.pop(method, None)
    wanted = ",".join(methods[key] for key in sorted(methods))
    return {"WantTransferPluginMethods": wanted} if wanted else {}
