"""The submit commands and knobs that bear on matching in HTCondor, and that only a trial reads.

Each `*_attrs` function reads a few that belong together, and returns the attributes that they make.
"""

from __future__ import annotations

import re
from typing import Final

from matchmaker.config import Config
from matchmaker.scheduler.model import as_entry
from matchmaker.scheduler.submit.commands import Commands, JobAttrs
from matchmaker.scheduler.submit.matching_commands import amount

_CRON_COMMANDS: Final = {
    "cron_minute": "CronMinute",
    "cron_hour": "CronHour",
    "cron_day_of_month": "CronDayOfMonth",
    "cron_month": "CronMonth",
    "cron_day_of_week": "CronDayOfWeek",
}
CRON_ATTRIBUTES: Final = tuple(_CRON_COMMANDS.values())
_DEFAULT_PREP_SECONDS: Final = 300
_DEFAULT_SCHEDD_INTERVAL: Final = "300"

_STRING_COMMANDS: Final = {
    "docker_network_type": "DockerNetworkType",
    "transfer_plugins": "TransferPlugins",
    "transfer_checkpoint_files": "TransferCheckpoint",
    "output_destination": "OutputDestination",
    "encrypt_input_files": "EncryptInputFiles",
    "encrypt_output_files": "EncryptOutputFiles",
    "dont_encrypt_input_files": "DontEncryptInputFiles",
    "dont_encrypt_output_files": "DontEncryptOutputFiles",
    "tool_daemon_cmd": "ToolDaemonCmd",
}
_SWITCHES: Final = {
    "encrypt_execute_directory": "EncryptExecuteDirectory",
    "preserve_relative_paths": "PreserveRelativePaths",
    "transfer_container": "TransferContainer",
    "want_job_networking": "WantJobNetworking",
    "want_io_proxy": "WantIOProxy",
    "run_as_owner": "RunAsOwner",
}
_CUDA_VERSION: Final = re.compile(r"(\d{1,9})(?:\.(\d{1,9}))?")


def feature_attrs(commands: Commands) -> JobAttrs:
    """Read the commands that each stand alone."""
    attrs: JobAttrs = {}
    for command, attribute in _STRING_COMMANDS.items():
        if text := commands.text(command):
            attrs[attribute] = text
    for command, attribute in _SWITCHES.items():
        if commands.text(command):
            attrs[attribute] = commands.boolean(command)
    if (code := commands.integer("checkpoint_exit_code")) is not None:
        attrs |= {"SuccessCheckpointExitCode": code, "WantFTOnCheckpoint": True}
    if (size := commands.text("disk_usage")) is not None:
        attrs["DiskUsage"] = amount(commands, "disk_usage", size, "K")
    if commands.submitter.is_trial_since(25, 6) and (project := commands.text("project_name")):
        attrs["ProjectName"] = project
    return attrs


def deferral_attrs(commands: Commands) -> JobAttrs:
    """Read `deferral_time` or a cron schedule, and how early and how late the job may then be matched."""
    attrs: JobAttrs = {}
    for command, attribute in _CRON_COMMANDS.items():
        if text := commands.text(command):
            attrs[attribute] = text
    if (start := commands.entry("deferral_time")) is not None:
        attrs["DeferralTime"] = start
    if not attrs:
        return {}
    window = commands.entry(commands.spelling("cron_window", "deferral_window"))
    prep_time = commands.entry(commands.spelling("cron_prep_time", "deferral_prep_time"))
    interval = commands.submitter.knob("SCHEDD_INTERVAL") or _DEFAULT_SCHEDD_INTERVAL
    return attrs | {
        "DeferralWindow": 0 if window is None else window,
        "DeferralPrepTime": _DEFAULT_PREP_SECONDS if prep_time is None else prep_time,
        "ScheddInterval": commands.parse("SCHEDD_INTERVAL", interval),
    }


def cuda_attrs(commands: Commands) -> JobAttrs:
    """condor_submit makes 12001 of `12.1` here, though it makes 12010 of it in `gpus_minimum_runtime`."""
    if (text := commands.text("cuda_version")) is None:
        return {}
    if (version := _CUDA_VERSION.fullmatch(text)) is None:
        raise commands.error("cuda_version", f"must be a version such as 12 or 12.1, not `{text}`")
    major, minor = int(version[1]), version[2]
    return {"CUDAVersion": major if minor is None and major >= 1000 else major * 1000 + int(minor or 0) % 100}


def site_attrs(commands: Commands, *, forced: bool) -> JobAttrs:
    """Read the knobs that `SUBMIT_ATTRS` lists. Those with a `+` are `forced`: they win over the commands."""
    config = commands.submitter.settings
    return {
        name: as_entry(tree)
        for name, is_forced in site_attr_names(config).items()
        if is_forced == forced and (tree := config.expression(name)) is not None
    }


def site_attr_names(config: Config) -> dict[str, bool]:
    """Return the attributes that an access point gives to every job, each with whether it is forced."""
    knobs = ("SUBMIT_ATTRS", "SUBMIT_EXPRS", "SYSTEM_SUBMIT_ATTRS")
    names = {item: re.sub(r"(?i)^(\+|my\.)", "", item) for knob in knobs for item in config.strings(knob)}
    return {name: name != item for item, name in names.items()}
