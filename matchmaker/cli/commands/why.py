"""`matchmaker why` explains what the next cycle does with a job, a slot or the whole queue."""

from __future__ import annotations

import dataclasses
import re
from pathlib import Path
from typing import Any, TypeAlias, TypeGuard

import click

from classad.cli import print_json
from matchmaker.cli.cycle_report import print_omissions
from matchmaker.cli.options import format_option
from matchmaker.cli.pool_options import AnyPool, open_pool, pool_options
from matchmaker.cli.queue_why_report import print_queue_explanation
from matchmaker.cli.snapshot_options import (
    apply_variant,
    read_snapshot,
    set_option,
    snapshot_options,
    variants_to_try,
)
from matchmaker.cli.why_report import print_explanation
from matchmaker.explain import Explanation, QueueExplanation, names_one_job, why, why_queue
from matchmaker.scheduler import Pool, why_in_pool, why_queue_in_pool
from matchmaker.snapshot import Omissions, Snapshot

_Answer: TypeAlias = Explanation | QueueExplanation


@click.command("why")
@click.argument("snapshot", required=False)
@click.argument("subject", required=False, metavar="[JOB|CLUSTER|OWNER|SUBMIT_FILE]")
@click.option(
    "--slot",
    metavar="NAME",
    help="With a job, show each part's value for this slot. Alone, ask about the slot.",
)
@snapshot_options
@set_option
@pool_options
@format_option
def command(
    snapshot: str | None,
    subject: str | None,
    slot: str | None,
    settings: tuple[str, ...],
    format: str,
    **parts: Any,
) -> None:
    """Say why jobs stay idle, what they win, or why they are evicted.

    JOB is an id such as 12.0, or SCHEDD#12.0 where several schedds have one. With none, the whole queue is summed
    up; a CLUSTER or an OWNER narrows that, and a SUBMIT_FILE asks about the jobs that it would queue.

    With no SNAPSHOT, the live pool is asked, and also tells why a job's earlier runs were evicted.
    """
    pool_arguments = {name: parts.pop(name) for name in ("pool", "url", "token_file")}
    names_live_pool = pool_arguments["pool"] or pool_arguments["url"]
    names_parts = parts["slots"] and parts["jobs"]
    if (
        subject is None
        and snapshot
        and (names_parts or names_live_pool or not _looks_like_a_folder(snapshot))
    ):
        snapshot, subject = None, snapshot
    if snapshot is not None and names_live_pool:
        raise click.UsageError("name a SNAPSHOT or a live pool, not both")
    omitted, warnings = Omissions(), list[str]()
    if snapshot is not None or names_parts:
        pool = read_snapshot(snapshot, **parts)
        (variant,) = variants_to_try(pool, [None], settings, user="negotiator")
        pool, omitted = apply_variant(variant, pool)
        answer, warnings = _ask_snapshot(pool, subject, slot), list(pool.warnings)
    elif settings or any(parts.values()):
        raise click.UsageError(
            "a live pool's parts cannot be replaced; take a `matchmaker snapshot` of it first"
        )
    else:
        answer = _ask_live_pool(open_pool(**pool_arguments), subject, slot)
    if format == "json":
        print_json(dataclasses.asdict(answer) | omitted.as_dict() | {"warnings": warnings})
        return
    if isinstance(answer, Explanation):
        print_explanation(answer)
    else:
        print_queue_explanation(answer)
    print_omissions(omitted)


def _looks_like_a_folder(word: str) -> bool:
    """Tell a SNAPSHOT from the other things that a single argument can be. A path to nothing is taken for one."""
    path = Path(word)
    return not re.fullmatch(r"\d+\.\d+", word) and (path.is_dir() or ("/" in word and not path.exists()))


def _is_about_one(subject: str | None, slot: str | None) -> bool:
    return slot is not None or (subject is not None and names_one_job(subject))


def _names_a_file(subject: str | None) -> TypeGuard[str]:
    """A word that could be an owner or a cluster is one, unless there is a file of that name."""
    return subject is not None and (Path(subject).is_file() or "/" in subject or subject.endswith(".sub"))


def _ask_snapshot(snapshot: Snapshot, subject: str | None, slot: str | None) -> _Answer:
    if _is_about_one(subject, slot):
        return why(snapshot, subject, slot)
    return _ask_about_file(snapshot, subject) if _names_a_file(subject) else why_queue(snapshot, subject)


def _ask_live_pool(pool: AnyPool, subject: str | None, slot: str | None) -> _Answer:
    if _is_about_one(subject, slot):
        return why_in_pool(pool, subject, slot) if isinstance(pool, Pool) else pool.why(subject, slot)
    if not _names_a_file(subject):
        return why_queue_in_pool(pool, subject) if isinstance(pool, Pool) else pool.why_queue(subject)
    if not isinstance(pool, Pool):
        raise click.UsageError("a submit file is tried on a SNAPSHOT or a pool's folder, and not over --url")
    return _ask_about_file(pool.snapshot(), subject)


def _ask_about_file(snapshot: Snapshot, path: str) -> QueueExplanation:
    from matchmaker.scheduler.submit import with_submit_file

    trial = with_submit_file(snapshot, path)
    answer = why_queue(trial.snapshot, trial.cluster)
    answer.verdict = f"If {path} were submitted now, as cluster {trial.cluster}: {answer.verdict}"
    answer.details += trial.warnings
    return answer
