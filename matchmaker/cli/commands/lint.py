"""The `matchmaker lint` command."""

from __future__ import annotations

import json
import re
import sys
from collections.abc import Iterable

import click

from classad.cli import escaping, printable
from matchmaker.cli.version_option import version_option
from matchmaker.lint import (
    FORMATS,
    EvictionPath,
    Options,
    Samples,
    count_findings,
    explain_rule,
    lint_paths,
    plan_fixes,
    rule_reference,
    rules_matching,
    summarise_evictions,
)

_STATE_COLOURS = {"on": "yellow", "off": "green"}


def _split_items(_context: object, _option: object, values: Iterable[str]) -> list[str]:
    """Let an option that may be repeated also take several items at once, between commas or spaces."""
    return re.findall(r"[^\s,]+", " ".join(values))


@click.command("lint")
@click.argument("paths", nargs=-1, metavar="PATH...")
@click.option("--format", "format", type=click.Choice(list(FORMATS)), default="text")
@version_option()
@click.option(
    "--fragment", is_flag=True, help="The input is part of a config: what it does not set is unknown."
)
@click.option(
    "--external",
    multiple=True,
    callback=_split_items,
    metavar="MACROS",
    help="Macros that arrive at run time; * is a wildcard.",
)
@click.option(
    "--select", multiple=True, callback=_split_items, metavar="RULES", help="Run only these, by code or name."
)
@click.option("--ignore", multiple=True, callback=_split_items, metavar="RULES", help="Leave these out.")
@click.option("--slots", metavar="FILE", help="Real slot ads, from condor_status -long.")
@click.option("--jobs", metavar="FILE", help="Real job ads, from condor_q -long.")
@click.option("--priorities", metavar="FILE", help="Real priorities, from condor_userprio -long -modular.")
@click.option("--fix", is_flag=True, help="Apply the safe fixes.")
@click.option("--diff", is_flag=True, help="Print the safe fixes as a patch, and write nothing.")
@click.option("--summary", is_flag=True, help="List every way in which a running job can lose its slot.")
@click.option("--explain", metavar="RULE", help="Describe a rule, or `all`.")
def command(
    paths: tuple[str, ...],
    format: str,
    htcondor: str,
    fragment: bool,
    external: list[str],
    select: list[str],
    ignore: list[str],
    fix: bool,
    diff: bool,
    summary: bool,
    explain: str | None,
    **ad_files: str | None,
) -> None:
    """Find faults in a pool's preemption and matchmaking policy.

    A PATH is a root file, a folder such as config.d, a Jinja or ERB template, or the output of
    condor_config_val -dump or -summary. Several are read in order as one config; if more than one names a
    role, each of those is a machine of the same pool. The status is 1 if there is an error or a warning.
    """
    if explain:
        _print_explanation(explain)
        return
    if not paths:
        raise click.UsageError("name a config file or folder")
    options = Options(htcondor, fragment, external, select, ignore, _read_samples(ad_files))
    if summary:
        _print_summary(paths, options, format)
        return
    report = lint_paths(paths, options)
    fixed_files = plan_fixes(paths, options, report) if fix or diff else []
    if diff:
        patch = "".join(fixed.diff() for fixed in fixed_files)
        escaping(sys.stdout.buffer).write(patch.encode("utf-8", "surrogateescape"))
        sys.stdout.buffer.flush()
    else:
        for fixed in fixed_files:
            fixed.write()
            click.echo(f"Fixed {printable(fixed.file)}.", err=True)
        if fixed_files:
            report = lint_paths(paths, options)
        click.echo(FORMATS[format](report), nl=False)
    if format == "text":
        click.echo(count_findings(report), err=True)
    click.get_current_context().exit(1 if report.failed else 0)


def _read_samples(ad_files: dict[str, str | None]) -> Samples:
    """Read the files of `--slots`, `--jobs` and `--priorities`, which are given by those names."""
    if not any(ad_files.values()):
        return Samples()
    from classad.columnar import AdTable  # loads NumPy

    return Samples(**{name: AdTable.read(file) for name, file in ad_files.items() if file})


def _print_explanation(name: str) -> None:
    if name == "all":
        click.echo(rule_reference(), nl=False)
        return
    for rule in rules_matching([name]):
        heading = click.style(f"{rule.code} {rule.name}", bold=True)
        click.echo(f"{heading}\n\n{explain_rule(rule)}")


def _print_summary(paths: tuple[str, ...], options: Options, format: str) -> None:
    if format not in ("text", "json"):
        raise click.UsageError("--summary prints text or json")
    evictions = summarise_evictions(paths, options)
    if format == "json":
        click.echo(json.dumps([eviction._asdict() for eviction in evictions], indent=2))
        return
    for eviction in evictions:
        _print_eviction_path(eviction)


def _print_eviction_path(path: EvictionPath) -> None:
    state = click.style(f"{path.state:<8}", _STATE_COLOURS.get(path.state), bold=True)
    where = f"  ({path.where})" if path.where else ""
    applies_to = f"for {path.applies_to}: " if path.applies_to else ""
    click.echo(f"{path.way:<14} {state} {printable(applies_to + path.condition + where)}")
    if path.state != "off":
        for label, text in (("retirement:", path.retirement), ("vacate:", path.vacate), ("then:", path.then)):
            click.echo(f"{'':<24}{label:<12}{printable(text)}")
