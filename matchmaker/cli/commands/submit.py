"""`matchmaker submit`: queue the jobs of a submit file, or only write their ads."""

from __future__ import annotations

import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import click

from classad.cli import printable
from matchmaker.cli.pool_options import open_pool, pool_options
from matchmaker.scheduler.submit import read_text


@click.command("submit")
@click.argument("words", nargs=-1, required=True, metavar="FILE [NAME=VALUE]...")
@click.option("-terse", "--terse", is_flag=True, help="Print only the first and last ids.")
@click.option("-batch-name", "--batch-name", metavar="NAME", help="The name under which q lists the jobs.")
@click.option(
    "-dry-run", "--dry-run", type=click.File("wb"), metavar="FILE", help="Write the job ads, and queue none."
)
@click.option("--key", metavar="TEXT", help="Submitting again with the same key adds nothing.")
@click.option("--format", "format", type=click.Choice(["text", "json"]), default="text")
@pool_options
def command(
    words: tuple[str, ...],
    terse: bool,
    batch_name: str | None,
    dry_run: Any,
    key: str | None,
    format: str,
    **where: Any,
) -> None:
    """Queue the jobs of an HTCondor submit file, or of - for standard input: all of them or none."""
    files = [word for word in words if "=" not in word or Path(word).is_file()]
    if len(files) != 1:
        raise click.UsageError("name one submit file")
    macros = dict(word.split("=", 1) for word in words if word not in files)
    if batch_name:
        macros["batch_name"] = batch_name
    file, text = files[0], read_text(Path("/dev/stdin" if files[0] == "-" else files[0]))
    if dry_run is not None:
        _dry_run(text, file, macros, dry_run, where["pool"])
        return
    pool = open_pool(**where, create=True)
    done = pool.submit(text, file=file, macros=macros, key=key)
    _warn(done.warnings)
    if format == "json":
        click.echo(json.dumps({"cluster": done.cluster, "jobs": done.jobs, "repeated": done.repeated}))
    elif terse:
        click.echo(f"{done.cluster}.0 - {done.cluster}.{done.jobs - 1}")
    else:
        verb = "already submitted" if done.repeated else "submitted"
        click.echo(f"{done.jobs} job(s) {verb} to cluster {done.cluster}.")


def _warn(warnings: Iterable[str]) -> None:
    for warning in warnings:
        click.echo(printable(warning), err=True)


def _dry_run(text: str, file: str, macros: dict[str, str], output: Any, folder: str | None) -> None:
    """Write the ads of the jobs as cluster 1, under the pool's config if there is a pool."""
    # These are imported here so that a submission over HTTP starts quickly.
    from contextlib import suppress

    from classad import InputError
    from classad.cli import Listing
    from classad.columnar import AdTable
    from matchmaker.scheduler import Pool, take_user_data
    from matchmaker.scheduler.submit import SubmitFile, Submitter

    config = None
    with suppress(InputError), Pool(folder) as pool:
        config = pool.config
    source = SubmitFile(text, file, macros)
    cluster_ad, jobs = source.build(1, Submitter.local(config))
    take_user_data(cluster_ad, jobs)
    for proc, ad in enumerate(jobs):
        ad.parent = cluster_ad
        ad.set(ClusterId=1, ProcId=proc)
    Listing(default_order=()).write([AdTable(dict(ad.entries().values()) for ad in jobs)], output)
    output.flush()
    _warn(source.warnings)
