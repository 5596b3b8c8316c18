"""The submit commands that matching, accounting and a job's own policy read.

Each `*_attrs` function reads a few commands that belong together, and returns the attributes that they make.
"""

from __future__ import annotations

import re
from typing import Final

from matchmaker.config import split_words
from matchmaker.scheduler.model import GRID, VANILLA, HoldCode, Status
from matchmaker.scheduler.submit.commands import Commands, JobAttrs, operand
from matchmaker.scheduler.submit.execution_commands import LOCAL, SCHEDULER, universe_of

MIN_LEASE_SECONDS: Final = 20
_DEFAULT_LEASE_SECONDS: Final = 2400
_DEFAULT_MAX_RETRIES: Final = 2

_CONCURRENCY_LIMIT: Final = re.compile(r"[a-z_]\w*(\.[a-z_]\w*)?(:[\d.]+)?", re.ASCII)


def priority_attrs(commands: Commands) -> JobAttrs:
    return {"JobPrio": commands.integer(commands.spelling("priority", "prio")) or 0}


def lease_attrs(commands: Commands) -> JobAttrs:
    """A lease of 0 is none."""
    if (lease := commands.entry("job_lease_duration")) is None:
        has_default = universe_of(commands) not in (GRID, SCHEDULER, LOCAL)
        return {"JobLeaseDuration": _DEFAULT_LEASE_SECONDS} if has_default else {}
    if type(lease) is int and 0 < lease < MIN_LEASE_SECONDS:
        commands.warn(
            "job_lease_duration", f"is raised to {MIN_LEASE_SECONDS} seconds, the shortest there is"
        )
        lease = MIN_LEASE_SECONDS
    return {"JobLeaseDuration": lease}


def hold_attrs(commands: Commands) -> JobAttrs:
    if not commands.boolean("hold"):
        return {}
    return {
        "JobStatus": int(Status.HELD),
        "HoldReason": "submitted on hold at user's request",
        "HoldReasonCode": int(HoldCode.SubmittedOnHold),
    }


def rank_attrs(commands: Commands) -> JobAttrs:
    def knob(name: str) -> str:
        for_vanilla = commands.submitter.knob(f"{name}_VANILLA")
        if for_vanilla and universe_of(commands) == VANILLA:
            return for_vanilla
        return commands.submitter.knob(name)

    own, appended = commands.text("rank") or knob("DEFAULT_RANK"), knob("APPEND_RANK")
    text = f"({own}) + ({appended})" if own and appended else own or appended
    return {"Rank": commands.parse("rank", text) if text else 0.0}


def retry_attrs(commands: Commands) -> JobAttrs:
    """Combine `max_retries`, `success_exit_code`, `retry_until` and `on_exit_remove` into `OnExitRemove`."""
    max_retries, success = commands.integer("max_retries", minimum=0), commands.integer("success_exit_code")
    until, own = commands.entry("retry_until"), commands.entry("on_exit_remove")
    if max_retries is None and success is None and until is None:
        return {} if own is None else {"OnExitRemove": own}
    attrs: JobAttrs = {"JobMaxRetries": _DEFAULT_MAX_RETRIES if max_retries is None else max_retries}
    if success is not None:
        attrs["JobSuccessExitCode"] = success
    clauses = [
        "NumJobCompletions > JobMaxRetries",
        f"ExitCode =?= {0 if success is None else 'JobSuccessExitCode'}",
    ]
    if until is not None:
        clauses.append(f"ExitCode =?= {until}" if type(until) is int else operand(until, of="||"))
    if own is not None:
        clauses.append(operand(own, of="||"))
    return attrs | {"OnExitRemove": commands.parse("retry_until", " || ".join(clauses))}


def accounting_attrs(commands: Commands) -> JobAttrs:
    group, user = commands.text("accounting_group"), commands.text("accounting_group_user")
    attrs: JobAttrs = {}
    is_nice = commands.boolean("nice_user")
    if is_nice and group not in (None, "nice-user"):
        commands.warn("nice_user", "does nothing beside accounting_group")
    if is_nice and group is None:
        group = "nice-user"
        if commands.text("max_job_retirement_time") is None:
            attrs["MaxJobRetirementTime"] = 0
    forbidden = r"\s" if commands.submitter.is_trial else r'[\s"]'  # condor_submit keeps quotes in the name
    for command, name in (("accounting_group", group), ("accounting_group_user", user)):
        if name is not None and re.search(forbidden, name, re.ASCII):
            raise commands.error(command, "may hold no blank and no quote")
    if group is not None or user is not None:
        user = user or commands.submitter.owner
        attrs |= {"AcctGroupUser": user, "AccountingGroup": f"{group}.{user}" if group else user}
    return attrs if group is None else attrs | {"AcctGroup": group}


def concurrency_limit_attrs(commands: Commands) -> JobAttrs:
    listed, computed = commands.text("concurrency_limits"), commands.entry("concurrency_limits_expr")
    if listed is None:
        return {} if computed is None else {"ConcurrencyLimits": computed}
    limits = sorted(split_words(listed.lower()))
    # condor_submit checks only the names.
    checked = [limit.partition(":")[0] for limit in limits] if commands.submitter.is_trial else limits
    if computed is not None or not all(map(_CONCURRENCY_LIMIT.fullmatch, checked)):
        raise commands.error(
            "concurrency_limits", "must be a list such as `license, db:2`, with no _expr beside it"
        )
    return {"ConcurrencyLimits": ",".join(limits)}


def custom_attrs(command: str, commands: Commands) -> JobAttrs:
    """Read one `MY.Attr` command. An empty value is `undefined`."""
    attribute = commands.definitions[command].name[len("MY.") :]
    return {attribute: commands.parse(command, commands.text(command) or "undefined")}
