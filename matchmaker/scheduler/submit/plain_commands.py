"""The submit commands that each set one attribute to their value, and do no more."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import partial
from typing import Final

from matchmaker.config import unquote
from matchmaker.scheduler.model import Entry
from matchmaker.scheduler.submit.commands import Commands, JobAttrs, Rule

_COPIED_EXPRESSIONS: Final = {
    "periodic_hold": "PeriodicHold",
    "periodic_hold_reason": "PeriodicHoldReason",
    "periodic_hold_subcode": "PeriodicHoldSubCode",
    "periodic_release": "PeriodicRelease",
    "periodic_remove": "PeriodicRemove",
    "periodic_vacate": "PeriodicVacate",
    "on_exit_hold": "OnExitHold",
    "on_exit_hold_reason": "OnExitHoldReason",
    "on_exit_hold_subcode": "OnExitHoldSubCode",
    "job_max_vacate_time": "JobMaxVacateTime",
    "max_job_retirement_time": "MaxJobRetirementTime",
    "kill_sig_timeout": "KillSigTimeout",
    "allowed_job_duration": "AllowedJobDuration",
    "allowed_execute_duration": "AllowedExecuteDuration",
    "keep_claim_idle": "KeepClaimIdle",
    "batch_runtime": "BatchRuntime",
}
_EXPRESSIONS: Final = {
    **_COPIED_EXPRESSIONS,
    # Each of those may also be written as its attribute is.
    **{attribute.lower(): attribute for attribute in _COPIED_EXPRESSIONS.values()},
    "leave_in_queue": "LeaveJobInQueue",
    "max_transfer_input_mb": "MaxTransferInputMB",
    "max_transfer_output_mb": "MaxTransferOutputMB",
}
_NAMES: Final = {
    "batch_name": "JobBatchName",
    "description": "JobDescription",
    "batch_queue": "BatchQueue",
    "batch_project": "BatchProject",
}
_STRINGS: Final = {
    "transfer_checkpoint_files": "TransferCheckpoint",
    "docker_network_type": "DockerNetworkType",
    "transfer_plugins": "TransferPlugins",
    "output_destination": "OutputDestination",
    "encrypt_input_files": "EncryptInputFiles",
    "encrypt_output_files": "EncryptOutputFiles",
    "dont_encrypt_input_files": "DontEncryptInputFiles",
    "dont_encrypt_output_files": "DontEncryptOutputFiles",
    "tool_daemon_cmd": "ToolDaemonCmd",
}
_SWITCHES: Final = {
    "preserve_relative_paths": "PreserveRelativePaths",
    "erase_output_and_error_on_restart": "EraseOutputAndErrorOnRestart",
    "encrypt_execute_directory": "EncryptExecuteDirectory",
    "transfer_container": "TransferContainer",
    "want_job_networking": "WantJobNetworking",
    "want_io_proxy": "WantIOProxy",
    "run_as_owner": "RunAsOwner",
}
PLAIN_COMMANDS: Final = _EXPRESSIONS | _NAMES | _STRINGS | _SWITCHES
"""The attribute that each of these commands sets."""

_Reader = Callable[[Commands, str], Entry | None]


def plain_rules(commands: Commands) -> Iterator[Rule]:
    """Yield a rule for each of these commands that the file has."""
    project = {"project_name": "ProjectName"} if commands.submitter.is_since(25, 6) else {}
    kinds: list[tuple[dict[str, str], _Reader]] = [
        (_EXPRESSIONS, Commands.entry),
        (_NAMES, _name),
        (_STRINGS | project, Commands.text),
        (_SWITCHES, _switch),
    ]
    for attributes, read in kinds:
        commands.macros.used.update(attributes)  # so that a misspelling of one is recognised
        for command in filter(commands.has, attributes):
            yield partial(_plain_attrs, command, attributes[command], read)


def _plain_attrs(command: str, attribute: str, read: _Reader, commands: Commands) -> JobAttrs:
    entry = read(commands, command)
    return {} if entry is None else {attribute: entry}


def _name(commands: Commands, command: str) -> str | None:
    text = commands.text(command)
    return text and unquote(text)


def _switch(commands: Commands, command: str) -> bool | None:
    return commands.boolean(command) if commands.text(command) else None
