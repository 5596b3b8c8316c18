"""`matchmaker why` explains what the next cycle does with a job, a slot or the whole queue."""

from __future__ import annotations

import dataclasses
import os
import re
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

import click

from classad import InputError
from classad.cli import print_json
from matchmaker.cli.cycle_report import print_omissions
from matchmaker.cli.options import format_option
from matchmaker.cli.pool_options import AnyPool, open_pool, pool_options
from matchmaker.cli.queue_why_report import print_queue_explanation
from matchmaker.cli.snapshot_options import (
    apply_variant,
    machine_changes,
    machine_options,
    read_snapshot,
    set_option,
    snapshot_options,
    variants_to_try,
)
from matchmaker.cli.why_report import print_explanation
from matchmaker.explain import Explanation, QueueExplanation, names_one_job, why, why_queue
from matchmaker.scheduler import POOL_VARIABLE, Pool, why_in_pool, why_queue_in_pool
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
@click.option("--owner", metavar="NAME", help="Who would submit the SUBMIT_FILE. [default: you]")
@click.option(
    "--log", "logs", multiple=True, metavar="FILE", help="Explain past evictions from HTCondor's own logs."
)
@snapshot_options
@machine_options
@set_option
@pool_options
@format_option
def command(
    snapshot: str | None,
    subject: str | None,
    slot: str | None,
    owner: str | None,
    logs: tuple[str, ...],
    machine_files: tuple[str, ...],
    removals: tuple[str, ...],
    settings: tuple[str, ...],
    format: str,
    **parts: Any,
) -> None:
    """Say why jobs stay idle, what they win, or why they are evicted.

    JOB is an id such as 12.0, or SCHEDD#12.0 where several schedds have one. With none, the whole queue is summed
    up; a CLUSTER or an OWNER narrows that, and a SUBMIT_FILE asks about the jobs that it would queue.

    With no SNAPSHOT, the live pool is asked, and also tells why a job's earlier runs were evicted. With --log, the
    evictions in a StartLog, a NegotiatorLog, a job event log or a history are explained.
    """
    pool_arguments = {name: parts.pop(name) for name in ("pool", "url", "token_file")}
    names_live_pool = pool_arguments["pool"] or pool_arguments["url"]
    machines = machine_changes(machine_files, removals)
    if logs:
        if names_live_pool or settings or owner or machines:
            raise click.UsageError(
                "--log goes with a SNAPSHOT or --config, not with a live pool, --set, --owner or other machines"
            )
        from matchmaker.cli.log_report import why_from_logs  # its patterns take a while to compile

        why_from_logs(logs, snapshot, subject, slot, format, **parts)
        return
    names_parts = parts["slots"] and parts["jobs"]
    if (
        subject is None
        and snapshot
        and (names_parts or names_live_pool or not _looks_like_a_folder(snapshot))
    ):
        snapshot, subject = None, snapshot
    if snapshot is not None and names_live_pool:
        raise click.UsageError("name a SNAPSHOT or a live pool, not both")
    question = _Question(subject, slot, owner)
    if slot is not None and subject is not None and not names_one_job(subject):
        raise click.UsageError(f"--slot goes with a job id, such as 12.0, and not with {subject}")
    if owner is not None and question.submit_file is None:
        raise click.UsageError("--owner goes with a SUBMIT_FILE; to see an owner's jobs, just name the OWNER")
    omitted, warnings = Omissions(), list[str]()
    if snapshot is not None or names_parts or (machines.added and not names_live_pool):
        pool = read_snapshot(snapshot, may_be_empty=bool(machines.added), **parts)
        (variant,) = variants_to_try(pool, [None], settings, user="negotiator", machines=machines)
        pool, omitted = apply_variant(variant, pool)
        answer, warnings = question.ask_snapshot(pool), list(pool.warnings)
    elif settings or machines or any(parts.values()):
        raise click.UsageError(
            "a live pool's parts cannot be replaced; take a `matchmaker snapshot` of it first"
        )
    elif not (names_live_pool or pool_arguments["token_file"] or os.environ.get(POOL_VARIABLE)):
        no_folder = f"there is no folder {subject}; " if subject and not question.is_about_one else ""
        raise click.UsageError(
            f"{no_folder}name a SNAPSHOT, or a live pool with --pool DIR or ${POOL_VARIABLE}"
        )
    else:
        answer = question.ask_live_pool(open_pool(**pool_arguments))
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


class _Question(NamedTuple):
    subject: str | None
    slot: str | None
    owner: str | None  # of a submit file's jobs

    @property
    def is_about_one(self) -> bool:
        return self.slot is not None or (self.subject is not None and names_one_job(self.subject))

    @property
    def submit_file(self) -> str | None:
        """The subject, if it is written like the name of a file. An owner's may have a dot too."""
        word = self.subject
        if word is None or self.is_about_one:
            return None
        return (
            word if "/" in word or word.endswith(".sub") or ("." in word and Path(word).is_file()) else None
        )

    def ask_snapshot(self, snapshot: Snapshot) -> _Answer:
        if self.is_about_one:
            return why(snapshot, self.subject, self.slot)
        if self.submit_file is None:
            return why_queue(snapshot, self.subject)
        from matchmaker.scheduler.submit import with_submit_file

        trial = with_submit_file(snapshot, self.submit_file, self.owner)
        answer = why_queue(trial.snapshot, trial.cluster)
        verdict = answer.verdict[0].lower() + answer.verdict[1:]
        answer.verdict = f"If {self.submit_file} were submitted now, as cluster {trial.cluster}: {verdict}"
        answer.details += trial.warnings
        return answer

    def ask_live_pool(self, pool: AnyPool) -> _Answer:
        subject, slot = self.subject, self.slot
        if self.is_about_one:
            return why_in_pool(pool, subject, slot) if isinstance(pool, Pool) else pool.why(subject, slot)
        if self.submit_file is None:
            return why_queue_in_pool(pool, subject) if isinstance(pool, Pool) else pool.why_queue(subject)
        if not isinstance(pool, Pool):
            raise click.UsageError(
                "a submit file is tried on a SNAPSHOT or a pool's folder, and not over --url"
            )
        if not len((snapshot := pool.snapshot()).slots):
            raise InputError("the pool has no slots to try the jobs on until `matchmaker run` has run once")
        return self.ask_snapshot(snapshot)
